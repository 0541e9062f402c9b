"""Sets of instants, with the operators of Python's sets."""

import bisect
import math


class Spans:
    def __init__(self, spans=()):
        """From (start, end) pairs, which may overlap."""
        self.spans = []
        for start, end in sorted(span for span in spans if span[0] < span[1]):
            if self.spans and start <= self.spans[-1][1]:
                self.spans[-1] = self.spans[-1][0], max(end, self.spans[-1][1])
            else:
                self.spans.append((start, end))

    @classmethod
    def of(cls, events):
        return cls((event.start_ps, event.end_ps) for event in events)

    def __or__(self, other):
        return Spans(self.spans + other.spans)

    def __invert__(self):
        edges = [-math.inf, *(edge for span in self.spans for edge in span), math.inf]
        return Spans(zip(edges[::2], edges[1::2], strict=True))

    def __and__(self, other):
        return ~(~self | ~other)

    def __sub__(self, other):
        return ~(~self | other)

    def ps_in(self, start, end):
        first = bisect.bisect_right(self.spans, start, key=lambda span: span[1])
        last = bisect.bisect_left(self.spans, end, key=lambda span: span[0])
        return sum(min(b, end) - max(a, start) for a, b in self.spans[first:last])

    def ps(self):
        return sum(end - start for start, end in self.spans)
