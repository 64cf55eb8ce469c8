"""Where the classes are now that pickles of release 0.1.0 name. Only `pickle` imports this."""

import importlib
import sys
from types import ModuleType

_MODULES = {
    "base": "certification.model",
    "certified_classifier": "methods.holdout.classifier",
    "ensemble": "methods.votes.ensemble",
    "forest": "methods.votes.forest",
    "pbgd": "methods.pbgd.evidence",
    "pbgd1": "methods.pbgd.pbgd1",
    "pbgd2": "methods.pbgd.pbgd2",
    "pbgd3": "methods.pbgd.pbgd3",
    "test_set": "certification.compare",
    "verification": "certification.verify",
    "voting": "methods.votes.evidence",
}
_CLASSES = {"Trained": "TrainingResult", "Fitted": "ModelState"}


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        home = importlib.import_module(f"pacbayes.{_MODULES[self.__name__.rpartition('.')[2]]}")
        return getattr(home, _CLASSES.get(name, name))


sys.modules.update({f"{__name__}.{old}": _Moved(f"{__name__}.{old}") for old in _MODULES})
