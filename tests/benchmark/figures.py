"""What the parts of the benchmark yield, and how they take a time."""

import re
import statistics
from typing import NamedTuple

WIDTH = 24
TIMED = 'for ((run = 0; run < $0; run++)); do start=$EPOCHREALTIME; "$@" >out || exit; echo $start $EPOCHREALTIME; done'


def number(value):
    return f"{value:10.{3 if value < 10 else 1 if value < 1000 else 0}f}"


class Figure(NamedTuple):
    label: str
    value: float
    unit: str

    def __str__(self):
        return f"{self.label:72}{number(self.value)} {self.unit}"


class Bar(NamedTuple):
    label: str
    value: float
    peer: str = ""  # A short name, if Muster is to be compared with this one.


class Chart(NamedTuple):
    """Each of Muster's bars says how many times better it is than each peer. More is better for a rate."""

    title: str
    unit: str
    bars: list

    def line(self, bar):
        power = 1 if self.unit.endswith("/s") else -1
        ratios = [f"{(bar.value / other.value) ** power:.2f}x {other.peer}"
                  for other in self.bars if other.peer and bar.label.startswith("muster")]
        drawn = "#" * max(round(WIDTH * bar.value / max(other.value for other in self.bars)), 1)
        return f"  {bar.label:32}{number(bar.value)} {self.unit:6} {drawn:{WIDTH}}  {', '.join(ratios)}".rstrip()

    def __str__(self):
        return "\n".join([self.title, *map(self.line, self.bars)])


def medians(rounds):
    """Of each column."""
    return [statistics.median(column) for column in zip(*rounds)]


def median_ms(host, command, runs):
    """Timed from inside the host. The last run's output is left in the file `out`."""
    lines = host.run(["bash", "-c", TIMED, runs, *command], timeout=600).lines
    return statistics.median((float(end) - float(start)) * 1000 for start, end in map(str.split, lines))


def timed(host, command, **options):
    """Returns the Result of some shell text, its seconds, and the CPU seconds of the processes that it waited for."""
    result = host.run(f"set -o pipefail; TIMEFORMAT=' %3R %3U %3S'; time {command}", **options)
    wall, user, system = map(float, result.stderr.split()[-3:])
    return result, wall, user + system


def check_hello(printed, host_of_each_rank):
    seen = sorted((int(rank), int(size), host)
                  for host, rank, size in re.findall(r"processor (\S+), rank (\d+) out of (\d+)", printed))
    wanted = [(rank, len(host_of_each_rank), host) for rank, host in enumerate(host_of_each_rank)]
    assert seen == wanted, f"wrong ranks or hosts:\n{printed}"
