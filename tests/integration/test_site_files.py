"""site check, slurm-conf and docs, on files alone."""

import html
import os
import pty
import re
import subprocess

import pytest
from conftest import EXAMPLES
from slurm_lab import VACC_TAGS

SITES = ["cosma", "discovery", "hpcats", "vacc"]


def edited(hetq, site, old, new):
    text = (EXAMPLES / f"{site}.toml").read_text()
    assert old in text
    return hetq.write("site.toml", text.replace(old, new, 1)).name


def line_of(hetq, source):
    """The line of the site file that a finding points to."""
    number = int(source["place"].split(",")[0].split(":")[1])
    return (hetq.folder / "site.toml").read_text().splitlines()[number - 1]


def test_only_cosmas_compiler_is_wrong_with_the_examples(hetq):
    for site in SITES[1:]:
        done = hetq("site", "check", EXAMPLES / f"{site}.toml")
        assert done.stdout + done.stderr == ""
    site = edited(hetq, "cosma", "", "")
    (finding,) = hetq.json("site check", site, status=1)["findings"]
    assert [line_of(hetq, each) for each in finding["sources"]] == [
        'names = "gn001"',
        "[[compiler]]",
    ]
    assert finding["sources"][1]["says"] == "CUDA 13.0 has dropped sm_70"
    hetq("site", "check", edited(hetq, "cosma", 'version = "13.0"', 'version = "12.9"'))


AGAIN = '[[node]]\nnames = "{}"\ngpus = [{{ model = "{}", count = {} }}]\n\n[[partition]]'


@pytest.mark.parametrize(
    "site, old, new, kind, first, second",
    [
        ("cosma", "[[partition]]", AGAIN.format("gn001", "v100", 6), "duplicate", "6 x", "10 x"),
        (
            "cosma",
            "[[partition]]",
            AGAIN.format("gn004", "H100 NVL", 1),
            "duplicate",
            "NVL",
            "PCIe",
        ),
        ("cosma", 'type = "h100"', 'type = "h100_nvl"', "gpu-model", "H100 PCIe", "H100 NVL"),
        ("cosma", "gpus = 8", "gpus = 12", "pool", "12 GPUs", "gc[001-008] hold 8"),
        ("cosma", 'accounts = ["do015"]', 'accounts = ["do15"]', "account", "dine2", "do015"),
        ("cosma", 'accounts = ["do015"]', "accounts = []", "account", "defined", "empty"),
        ("vacc", "gpus = 116", "gpus = 112", "claim", "112", "116"),
        ("vacc", "-C GPU_ANY", "-C GPU_MEM:141GB", "example", "141GB", "neither a tag"),
        ("vacc", '"768000M"', '"768000M"\ntags = ["GPU_FP:FP64"]', "tag", "FP64", "RTX"),
        ("discovery", '"a100-80gb"]', '"a100-40gb"]', "tag", "a100-40gb", "80GB"),
        ("hpcats", '"480000M" # The', '"576G" #', "memory", "576", "480"),
        ("hpcats", 'tags = ["aarch64"]', 'tags = ["x86_64"]', "tag", "x86_64", "aarch64"),
    ],
)
def test_a_contradiction_names_both_sides(hetq, site, old, new, kind, first, second):
    findings = hetq.json("site check", edited(hetq, site, old, new), status=1)["findings"]
    (finding,) = [each for each in findings if each["kind"] != "compiler"]
    assert finding["kind"] == kind and line_of(hetq, finding["sources"][0])
    assert first in finding["sources"][0]["says"] and second in finding["sources"][1]["says"]


def test_vaccs_generated_tags_are_those_that_it_publishes(hetq):
    lines = hetq.json("site slurm-conf", EXAMPLES / "vacc.toml")["hetq-nodes.conf"]
    assert [set(tags.split(",")) for tags in re.findall(r"Features=(\S+)", lines)] == [
        {"GPU_ANY", "GPU_FP:FP32", *tags.split()} for tags in VACC_TAGS.values()
    ]


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_nothing_is_overwritten_unseen_or_unasked(hetq):
    generate = ["site", "slurm-conf", edited(hetq, "vacc", "", ""), "-o", "etc"]
    assert "Include" in hetq(*generate, umask=0o077).stderr
    folder = hetq.folder / "etc"
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o644}
    before = contents(folder)
    hetq(*generate, "--dry-run")
    edited(hetq, "vacc", "r6node[01-12]", "r6node[01-13]")
    for more in ([], ["--dry-run", "--yes"]):
        assert "\n+NodeName=r6node[01-13] " in hetq(*generate, *more, status=1).stdout
        assert contents(folder) == before
    for answer, status in ((b"\n", 1), (b"y\n", 0)):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        assert "Overwrite 6 files?" in hetq(*generate, stdin=theirs, status=status).stderr
        os.close(ours), os.close(theirs)
    after = contents(folder)
    assert after.keys() == before.keys() and "r6node[01-13]" in after["hetq-nodes.conf"]
    assert after["job_submit.lua"] != before["job_submit.lua"], "so that Slurm loads it again"


def test_a_sites_own_submit_script_is_left_alone(hetq):
    own = hetq.write("etc/job_submit.lua", "-- ours\n")
    done = hetq("site", "slurm-conf", EXAMPLES / "vacc.toml", "-o", "etc", "--yes")
    assert own.read_text() == "-- ours\n" and "dofile" in done.stderr


def tables_in(page):
    """Each table as rows of cells, as a reader would see them."""
    return [
        [
            [
                html.unescape(re.sub("<.*?>", "", cell))
                for cell in re.findall("<t[dh]>(.*?)</t", row)
            ]
            for row in re.findall("<tr>(.*?)</tr>", table, re.S)
        ]
        for table in re.findall("<table>(.*?)</table>", page, re.S)
    ]


def build_with_mkdocs(hetq, site):
    hetq("site", "docs", site, "-o", "docs")
    hetq.write("mkdocs.yml", "site_name: test\nuse_directory_urls: false\n")
    subprocess.run(["/usr/bin/mkdocs", "build", "--strict", "-q"], cwd=hetq.folder, check=True)
    return {path.stem: path.read_text() for path in (hetq.folder / "site").glob("*.html")}


def test_vaccs_pages_add_up(hetq):
    pages = build_with_mkdocs(hetq, EXAMPLES / "vacc.toml")
    (summary,) = tables_in(pages["index"])
    assert sum(int(row[1]) for row in summary[1:]) == 164 and "164 GPUs" in pages["index"]
    reference, matrix = tables_in(pages["tags"])
    assert [row[-1] for row in reference if row[0] == "GPU_FP:FP64"] == ["116"]
    (fp64,) = [row for row in matrix if row[0] == "GPU_FP:FP64"]
    assert [gpu for gpu, mark in zip(matrix[0], fp64) if not mark] == ["RTX PRO 6000 Server"]
    assert ["H200 SXM", "8", "NVSwitch", "900"] in [row[:4] for row in tables_in(pages["gpus"])[1]]


def test_a_sites_text_stays_text_in_its_pages(hetq):
    text = "a | <script>b</script> *c* [d](e) `f` &amp; {{ g }}"
    pages = build_with_mkdocs(hetq, edited(hetq, "cosma", "A30s on the CerIO fabric", text))
    partitions, accounts, direct = tables_in(pages["access"])
    assert partitions[1][:2] == ["dine2", text]
    assert accounts[2][:3] == ["do015", "The A30s of DINE2", "dine2"]
    assert "ssh gn001" in [row[0] for row in direct]
    assert "None of these can build for the V100" in pages["compilers"]


def test_an_example_that_cannot_run_stops_the_pages(hetq):
    site = edited(hetq, "vacc", "--gpus=1 -C GPU_ANY", "-N1 --gpus=9")
    assert "the most there is 8 GPUs" in hetq("site", "docs", site, "-o", "docs", status=1).stderr
    assert not (hetq.folder / "docs").exists()
