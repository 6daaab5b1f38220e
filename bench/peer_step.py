"""Times PyTorch's training step at its best, with the options of `convoy bench step`.

The peer gets channels_last, a fused optimizer, cudnn.benchmark, and a batch that is already
normalised and on the device. compare.py adds the malloc settings, which must precede start-up.
It prints one measurement for each line on standard input, and with WORLD_SIZE it is DDP over Gloo.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable

import peer_models
import torch
from peer_tuning import keep_inductor_vectorised

WARM_UP_STEPS = 3
AUTOCAST_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    for name in ("batch-size", "image-size", "channels", "classes", "steps", "threads"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16", "fp16"], default="fp32")
    parser.add_argument("--compile", action="store_true", help="with a CUDA graph on a GPU")
    return parser.parse_args()


def captured(step: Callable[[], None]) -> Callable[[], None]:
    """The whole step as one CUDA graph. torch.compile's own leave out the loss and the update."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_STEPS):
            step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return lambda: graph.replay()


def main() -> None:
    args = parse_arguments()
    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = args.precision != "fp32"
    torch.backends.cuda.matmul.allow_tf32 = args.precision != "fp32"
    size = args.image_size
    model = peer_models.build(args.model, args.channels, size, size, args.classes)
    model = model.to(args.device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)
    scaler = torch.amp.GradScaler(args.device, enabled=args.precision == "fp16")
    on_gpu = args.device == "cuda"
    ranks = int(os.environ.get("WORLD_SIZE", 1))
    if ranks > 1:
        torch.distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    if args.compile:
        keep_inductor_vectorised()
        model = torch.compile(model)
    images = torch.randn(args.batch_size, args.channels, size, size, device=args.device)
    images = images.to(memory_format=torch.channels_last)
    labels = torch.randint(args.classes, (args.batch_size,), device=args.device)
    dtype = AUTOCAST_TYPES.get(args.precision)

    def launch_step() -> None:
        optimizer.zero_grad()
        with torch.autocast(args.device, dtype, enabled=dtype is not None):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    step = captured(launch_step) if on_gpu and args.compile and ranks == 1 else launch_step

    def seconds_a_step(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            step()
        if on_gpu:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps

    seconds_a_step(WARM_UP_STEPS)
    # Waiting for a GPU after every step would keep the host from running ahead of it.
    group = 10 if on_gpu else 1
    for _ in sys.stdin:
        times = [seconds_a_step(group) for _ in range(max(args.steps // group, 1))]
        rate = ranks * args.batch_size / statistics.median(times)
        print(json.dumps({"images_per_s": rate, "torch": torch.__version__}), flush=True)


if __name__ == "__main__":
    main()
