"""Where LiteRT's GPU accelerator put a model's ops."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GpuSplit:
    """As the accelerator reported it. It counts the ops of the signature's subgraph, and names none."""

    adapter: str
    is_software: bool
    """Whether the CPU stands in for a GPU. The run then has no times."""
    on_gpu: int
    on_cpu: int
    on_gpu_in_calls: int = 0
    """The ops that it took in called subgraphs, such as the body of a WHILE."""
    reasons: tuple[str, ...] = ()
    """Its own words for each kind of op that it does not take."""

    @property
    def uses_gpu(self) -> bool:
        return bool(self.on_gpu or self.on_gpu_in_calls)
