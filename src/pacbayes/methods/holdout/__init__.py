"""Any learner, certified on rows that it did not train on, or by Pick-to-Learn."""
