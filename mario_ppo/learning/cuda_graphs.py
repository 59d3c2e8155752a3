"""A GPU finishes a gradient step sooner than Python can ask for it. A CUDA graph records the asking once."""

from collections.abc import Callable, Iterable

import torch

from mario_ppo.learning.experience import Batch


class StepRecorder:
    """Each update is recorded anew, since a graph holds numbers such as the learning rate as they were."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self._graph: torch.cuda.CUDAGraph | None = None

    def repeat(self, step: Callable[[Batch], object], minibatches: Iterable[Batch]) -> None:
        """Call `step` on each minibatch. It must work on the GPU alone, and keep its results in existing tensors."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):  # the default stream cannot be recorded
            inputs: Batch | None = None
            for minibatch in minibatches:
                if inputs is None:
                    step(inputs := minibatch)  # whatever is made on first use is made now, and not in the graph
                    graph = self._record(step, inputs)
                elif len(minibatch.actions) != len(inputs.actions):
                    step(minibatch)
                else:
                    for recorded, new in zip(inputs.tensors(), minibatch.tensors(), strict=True):
                        recorded.copy_(new)
                    graph.replay()
            self._stream.synchronize()

    def _record(self, step: Callable[[Batch], object], inputs: Batch) -> torch.cuda.CUDAGraph:
        """This runs nothing. It takes over the last graph's memory, and leaves the collector's thread alone."""
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(self._graph.pool() if self._graph else None, capture_error_mode="thread_local")
        try:
            step(inputs)
        finally:
            graph.capture_end()
        self._graph = graph
        return graph
