"""Reading the tables and pictures of `sonde report`, and the table of `go tool pprof -top`."""

import re
from xml.etree import ElementTree

from support.symbols.toolchains import go_pprof

SVG = "{http://www.w3.org/2000/svg}"
PPROF_TOP = ["-top", "-symbolize=none"]


def rows(text):
    """The lines after the heading, split into figures and then a name."""
    heading, *lines = text.split("\n\n")[-1].splitlines()
    figures = len(re.findall(r"\b(self|total)\b", heading))
    return [line.split(None, figures) for line in lines]


def figures(text):
    """From a report under --raw: {name: (self, total)}, or {name: (total,)} by label."""
    return {row[-1]: tuple(map(int, row[:-1:2])) for row in rows(text)}


def boxes(path):
    """The attributes of each box of a flame graph, by its name."""
    return {group[0].text.rpartition(" (")[0]: group[1].attrib
            for group in ElementTree.parse(path).iter(SVG + "g")}


def pprof_rows(path, *options):
    """{name: (self, self%, total, total%)}. Give -unit, so that the values are whole numbers."""
    text = go_pprof(*PPROF_TOP, "-nodefraction=0", *options, path)
    found = {}
    for line in text.partition("cum%\n")[2].splitlines():
        own, own_share, _, total, total_share, name = line.split(None, 5)
        found[re.sub(r" \((partial-)?inline\)$", "", name)] = (
            int(re.match(r"-?\d+", own)[0]), abs(float(own_share[:-1])),
            int(re.match(r"-?\d+", total)[0]), abs(float(total_share[:-1])))
    return found


def disagreements(text, expected):
    """The functions for which a report under --raw differs from pprof_rows()."""
    ours = {name: (int(own), abs(float(own_share[:-1])), int(total), abs(float(total_share[:-1])))
            for own, own_share, total, total_share, name in rows(text)}

    def agree(a, b):
        # pprof prints anything from 99.95% up as 100%.
        return a and b and a[::2] == b[::2] and all(
            abs(x - y) <= (0.051 if y == 100 else 0.011) for x, y in zip(a[1::2], b[1::2]))

    return {name: (ours.get(name), expected.get(name)) for name in {*ours, *expected}
            if not agree(ours.get(name), expected.get(name))}


def bursts(text):
    """From a report under --timeline: (since, until, function) of each."""
    return re.findall(r"^ \S+ +(\+\S+) +(\+\S+) .*% (.*)$", text.partition("\nBursts.")[2], re.M)
