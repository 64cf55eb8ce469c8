from html.parser import HTMLParser

from pacbayes.report import write_report


class Page(HTMLParser):
    """A report's tags and its words, without those of its styles and its JSON."""

    def __init__(self, folder, certificate, **options):
        super().__init__()
        self.path, self.tags, self.pieces, self.rows = folder / "page.html", [], [], []
        write_report(certificate, self.path, **options)
        self.feed(self.path.read_text(encoding="utf-8"))
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        tag, attributes = self.tags[-1] if self.tags else ("", {})
        if tag != "style" and attributes.get("id") != "certificate":
            self.pieces.append(data)
            if self.rows and data.strip():
                self.rows[-1].append(data.strip())

    def marks(self, kind):
        """The attributes of the elements of a class."""
        return [found for _, found in self.tags if kind in found.get("class", "").split()]

    def row(self, name):
        return next(row for row in self.rows if row[:1] == [name])
