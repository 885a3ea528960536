"""--for, --model and --guide, against the advice that VACC publishes and published measurements."""

import csv
import json

import pytest
from conftest import EXAMPLES

VACC = ("--on", EXAMPLES / "vacc.toml")
FP64 = {"A100", "H100", "H200"}
ALL = FP64 | {"RTX"}
MIB, GIB = 2**20, 2**30


def counts(hetq, *flags):
    """How many GPUs of each family the job takes."""
    options = hetq.json("fit", *VACC, *flags, status=None)["options"]
    return {option["gpu"].split()[0]: option["gpus_needed"] for option in options}


@pytest.mark.parametrize(
    "names, gpus",
    [
        ("pytorch TensorFlow training", ALL),
        ("vllm tgi ollama inference", ALL),  # The page asks for 96 GB or more whatever the model.
        ("gromacs namd amber md", ALL),
        ("lammps openfoam fluent cfd gaussian quantum-chemistry unsure", FP64),
        ("rendering visualization", {"RTX"}),
        ("any", ALL),
    ],
)
def test_each_row_of_the_summary(hetq, names, gpus):
    for name in names.split():
        assert counts(hetq, "--for", name) == dict.fromkeys(gpus, 1), name


@pytest.mark.parametrize(
    "flags, gpus",
    [
        ("--model=7B --dtype=fp16", ALL),
        ("--model=13B --dtype=FP16", ALL),
        ("--model=70B --dtype=fp16", {"H200"}),
        ("--model=70B --dtype=int8", ALL - {"A100"}),
        ("--model=70B --dtype=int8 --for=vllm", ALL - {"A100"}),
        ("--model=70B --dtype=fp16 --for=vllm", set()),
        ("--model=70B --dtype=fp16 --context=32k", set()),
        ("--model=70B --dtype=fp16 --batch 8", set()),
        ("--model=7B --dtype=fp8", ALL - {"A100"}),
    ],
)
def test_each_row_of_the_table_of_language_models(hetq, flags, gpus):
    assert set(counts(hetq, "--gpus=1", *flags.split())) == gpus


def test_it_finds_how_many_of_each_and_submits_the_fewest(hetq):
    assert counts(hetq, "--model=70B") == {"H200": 1, "H100": 2, "RTX": 2, "A100": 4}
    assert "leaves only 8 GiB" in hetq("fit", *VACC, "--model=70B").stderr
    hetq.write("job.sh", "#!/bin/sh\n#HETQ --for vllm --model 70B --context 8192\n")
    done = hetq("submit", *VACC, "--dry-run", "-C", "GPU_SKU:H100", "job.sh")
    assert done.stdout == "sbatch -C GPU_SKU:H100 --gpus=2 --nodes=1 job.sh\n"
    assert "--model adds usable>=" in done.stderr


def test_no_fix_gives_up_what_the_job_itself_needs(hetq):
    report = hetq.json("fit", *VACC, "--for=cfd", "-C", "gpu=rtx6000", status=1)
    assert [fix["change"] for fix in report["fixes"]] == ["-C fp64"]


def test_a_workload_chooses_no_vendor_and_gives_speeds(hetq):
    cosma = ("--on", EXAMPLES / "hpcats.toml")
    assert "one vendor" in hetq("run", *cosma, "--dry-run", "--for=pytorch", "x", status=2).stderr
    report = hetq.json("fit", *VACC, "--for=openfoam", "-t", "10:00:00")
    lengths = [option["run_time_s"]["p50"] for option in report["options"]]
    assert report["options"][-1]["gpu"].startswith("A100") and lengths[-1] > 2 * lengths[0]


def test_the_local_engine_takes_them_too(local):
    script = ("sh", "-c", "echo $HETQ_GPU $CUDA_VISIBLE_DEVICES")
    assert local("run", "--for=gaussian", *script).stdout.startswith("H100")
    assert local("run", "--for=openfoam", *script, status=2).stderr.count("vendor=") == 2
    assert local("run", "--model=60B", "-C", "cuda", *script).stdout.count(",") == 1


def test_models_are_found_in_folders_and_the_cache(hetq):
    config = {"model_type": "gpt2", "n_embd": 768, "n_head": 12, "n_layer": 12}
    text = json.dumps(config | {"vocab_size": 50257, "n_positions": 1024}, indent=1)
    cached = ".cache/huggingface/hub/models--some--GPT2"
    hetq.write(f"{cached}/snapshots/0ld/config.json", "{}")
    hetq.write(f"{cached}/snapshots/abc/config.json", text)
    hetq.write(f"{cached}/refs/main", "abc")
    hetq.write("saved/config.json", "\ufeff" + text.replace("\n", "\r\n"))
    for name in ("some/GPT2", "gpt2", "saved", "saved/config.json", cached):
        model = hetq.json("fit", *VACC, "--model", name)["model"]
        assert model["parameters"] == pytest.approx(124_439_808, rel=0.002)
    assert "Did you mean" in hetq("fit", *VACC, "--model=some/GTP2", status=2).stderr
    hetq.write("cut.json", text[:50])
    assert "cut.json: it is cut short" in hetq("fit", *VACC, "--model=cut.json", status=2).stderr
    assert "Add --model" in hetq("fit", *VACC, "--dtype=fp8", status=2).stderr
    hetq("fit", *VACC, "--model=/dev/zero", status=2)


def test_slurms_own_batch_option_still_passes(hetq):
    done = hetq("submit", *VACC, "--dry-run", "--batch=GPU_ANY", "--wrap=x")
    assert done.stdout == "sbatch --batch=GPU_ANY --wrap=x\n"


@pytest.mark.parametrize(
    "site, answers, lines",
    [
        ("vacc", "\nyes\n\n2\n4:00:00\n", "gpus=2 nodes=1 time=04:00:00 constraint=GPU_FP:FP64"),
        ("vacc", "vlm\nvllm\n70B\nint8\n\n\n", "gpus=1 nodes=1 constraint='GPU_CC:12.0|"),
        ("cosma", "gromacs\n100\n\n\n", "gpus=1 nodes=1 partition=mi300x account=do018"),
        ("hpcats", "pytorch\n\n\n\n\n2\n", "gpus=1 nodes=1 partition=arm export=NONE"),
    ],
)
def test_the_guide_ends_with_sbatch_lines(hetq, site, answers, lines):
    done = hetq("fit", "--guide", "--on", EXAMPLES / f"{site}.toml", input=answers + "\n")
    last = done.stdout.split("\n\n")[-1].replace("#SBATCH --", "").split()
    assert " ".join(last).startswith(lines)


def test_the_guide_does_not_wait_for_ever(hetq):
    assert "input has ended" in hetq("fit", "--guide", *VACC, status=2).stderr


def test_the_pages_have_the_guide_and_build_instructions(hetq):
    page = hetq.json("site docs", EXAMPLES / "vacc.toml")["choosing.md"]
    rows = {line.split("|")[1].strip(): line for line in page.splitlines() if line[:1] == "|"}
    assert "`GPU_FP:FP64`" in rows["OpenFOAM"] and "`GPU_ANY`" in rows["PyTorch"]
    assert rows["70B in FP16"].count("| 1 ") == 2
    pages = hetq.json("site docs", EXAMPLES / "cosma.toml")
    assert "| `vram>128G` | MI300X | `GPU_MEM:192GB` |" in pages["choosing.md"]
    page = pages["compilers.md"]
    assert "--offload-arch=gfx90a" in page and "ssh gn002" in page


def model(hetq, corpus, name, *flags):
    path = corpus / "corpus/models" / name
    return hetq.json("fit", *VACC, "--model", path, *flags, status=None)["model"]


def test_parameter_counts_of_published_models(hetq, corpus):
    # What the published count has besides the parameters that are loaded.
    extras = {
        "Qwen--Qwen3-0.6B.json": 151936 * 1024,  # The tied embeddings, a second time.
        "deepseek-ai--DeepSeek-V3.json": 13.46e9,  # A head that predicts a further token.
        "deepseek-ai--DeepSeek-R1.json": 13.46e9,
        "Qwen--Qwen3.5-27B.json": 0.42e9,
        "openai--gpt-oss-20b.json": 24
        * 32
        * 3
        * 2880**2
        / 32,  # A scale for 32 experts' weights.
        "openai--gpt-oss-120b.json": 36 * 128 * 3 * 2880**2 / 32,
        "openai-community--gpt2-large.json": 36 * 1024**2,  # Each layer's attention mask.
    }
    with open(corpus / "corpus/models/params.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) > 20
    for row in rows:
        count = model(hetq, corpus, row["config"])["parameters"] + extras.get(row["config"], 0)
        assert count == pytest.approx(int(row["parameters"] or count), rel=0.005), row["config"]


def test_memory_is_near_published_measurements(hetq, corpus):
    # Qwen's speed benchmark, which generates 2,048 tokens.
    for size, tokens, mib in (
        (8, 1, 15947),
        (8, 30720, 20267),
        (32, 6144, 64583),
        (32, 30720, 70728),
    ):
        found = model(hetq, corpus, f"Qwen--Qwen3-{size}B.json", f"--context={tokens + 2048}")
        assert found["total_bytes"] / MIB == pytest.approx(mib, rel=0.05)
    for dtype, gib in (("fp16", 131.42), ("int4", 39.59)):
        found = model(hetq, corpus, "meta-llama--Meta-Llama-3-70B.json", "--dtype", dtype)
        assert found["weights_bytes"] / GIB == pytest.approx(gib, rel=0.01)
    # torchtune's recipes.
    for way, gib in (("lora", 16.2), ("lora", 30.3), ("qlora", 7.4)):
        flags = ("--train", way, "--batch=2", "--context=2048")
        found = model(hetq, corpus, "meta-llama--Meta-Llama-3.1-8B.json", *flags)
        assert 0.95 * found["least_bytes"] < gib * GIB < found["most_bytes"]
