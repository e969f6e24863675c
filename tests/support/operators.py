"""A small operator table in the form of PyTorch's, with one operator for each verdict."""

OPERATOR_TABLE = """\
# a comment
- func: sin(Tensor self) -> Tensor
  structured_delegate: sin.out
- func: sin_(Tensor(a!) self) -> Tensor(a!)
  structured_delegate: sin.out
- func: sin.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dispatch:
    CPU, CUDA: sin_out
- func: shrink(Tensor self, float by=0.5, int[2] size=[1, 2], str how="a, b") -> Tensor
- func: shrink.out(Tensor self, float by=0.5, int[2] size=[1, 2], str how="a, b", *, Tensor(a!) out) -> Tensor(a!)
  dispatch:
    CPU: shrink_out
- func: flip(Tensor self) -> Tensor
  dispatch:
    CPU: flip
  autogen: flip.out
- func: move(Tensor self, Device where) -> Tensor
- func: move.out(Tensor self, Device where, *, Tensor(a!) out) -> Tensor(a!)
- func: t(Tensor(a) self) -> Tensor(a)
- func: numel(Tensor self) -> int
"""  # noqa: E501
