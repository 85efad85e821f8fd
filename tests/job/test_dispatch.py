import threading
from contextlib import closing

from pipeline.job.backlog import Backlog
from pipeline.job.batch import Done
from pipeline.job.dispatch import dispatch
from pipeline.sources.base import Input


class TwoSlots:
    """Lets the listing end only once the first batches are out."""

    slots = depth = 2

    def __init__(self):
        self.waves, self.waiting, self.has_work = [], [], threading.Event()

    def submit(self, batches):
        self.waves.append([len(batch.inputs) for batch in batches])
        self.waiting += batches
        self.has_work.set()

    def collect(self, timeout):
        if not self.waiting:
            return None
        batch = self.waiting.pop(0)
        return batch, Done(len(batch.inputs), len(batch.inputs))


def test_what_is_listed_so_far_is_shared_among_the_workers():
    runner = TwoSlots()

    def listing():
        yield [Input(f"{number}.warc", 20 * 2**20, 0) for number in range(8)]
        runner.has_work.wait()

    with closing(Backlog()) as backlog:
        backlog.fill_in_background(listing())
        assert sum(count for count, _ in dispatch(backlog, runner)) == 8
    assert runner.waves[0][:2] == [2, 2]
