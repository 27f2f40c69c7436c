"""A stand-in for PyTorch on a GPU, which computes on the CPU.

STANDIN_TORCH="conv2d:wrong" spoils one of "kernel", "matmul" and "conv2d". After the colon comes
"wrong" (numbers), "cpu" (it falls back) or the text of an error. With "@1" after the name, that
happens only where CUDA_VISIBLE_DEVICES is 1. STANDIN_TORCH=blind sees no GPU.
"""

import os


class cuda:
    @staticmethod
    def device_count():
        return 0 if os.environ.get("STANDIN_TORCH") == "blind" else 1


def finish(step, rows):
    name, _, fault = os.environ.get("STANDIN_TORCH", "").partition(":")
    if name not in (step, f"{step}@{os.environ.get('CUDA_VISIBLE_DEVICES')}"):
        return tensor(rows, "cuda")
    if fault == "wrong":
        rows[-1][-1] += 0.25
    elif fault != "cpu":
        raise RuntimeError(fault)
    return tensor(rows, "cpu" if fault == "cpu" else "cuda")


class tensor:
    def __init__(self, rows, device):
        self.rows, self.device = rows, device.replace("cuda", "cuda:0")

    def reshape(self, *_):
        return self

    def flatten(self):
        return self

    def tolist(self):
        return [number for row in self.rows for number in row]

    def __mul__(self, other):
        return tensor([list(map(float.__mul__, *two)) for two in zip(self.rows, other.rows)], "")

    def __sub__(self, other):
        pairs = zip(self.rows, other.rows)
        return finish("kernel", [list(map(float.__sub__, *two)) for two in pairs])

    def __matmul__(self, other):
        columns = list(zip(*other.rows))
        rows = [[sum(map(float.__mul__, row, column)) for column in columns] for row in self.rows]
        return finish("matmul", rows)


def conv2d(image, weights):
    inner = range(len(image.rows) - 2)

    def at(r, c):
        return sum(map(float.__mul__, weights.tolist(), window(r, c)))

    def window(r, c):
        return [number for row in image.rows[r : r + 3] for number in row[c : c + 3]]

    return finish("conv2d", [[at(r, c) for c in inner] for r in inner])
