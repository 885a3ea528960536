"""discover, on this machine and on captures. Every GPU here is a mock."""

import os
import tomllib

import pytest

TABLE = "uuid, name, memory.total [MiB], mig.mode.current, compute_cap\n" + "".join(
    f"GPU-{n}, NVIDIA A100-PCIE-40GB, 40960 MiB, Disabled, 8.0\n" for n in range(4)
)
TOPOLOGY = """\tGPU0\tGPU1\tGPU2\tGPU3\tCPU Affinity
GPU0\tX\tNV12\tSYS\tSYS\t0,2
GPU1\tNV12\tX\tSYS\tSYS\t0,2
GPU2\tSYS\tSYS\tX\tNV12\t1,3
GPU3\tSYS\tSYS\tNV12\tX\t1,3
"""
REPORT = "Driver Version : 550.1\n" + "".join(
    f"\nGPU 0{n}\n  GPU UUID : GPU-{n}\n  Minor Number : {n ^ 1}\n" for n in range(4)
)
ON_BUS = "".join(
    f"/sys/bus/pci/devices/0000:0{n}:00.0/uevent:{line}\n"
    for n in range(4)
    for line in ("PCI_CLASS=30200", "PCI_ID=10DE:20F1")
)
CAPTURE = {
    "lscpu.txt": "Architecture: x86_64\nModel name: AMD EPYC 7513 32-Core Processor\n",
    "lscpu-p.txt": "0,0,0\n1,1,1\n2,2,0\n3,3,1\n",
    "proc/meminfo": "MemTotal: 268435456 kB\n",
    "sys/class/infiniband/mlx5_0/ports/1/state": "4: ACTIVE\n",
    "sys/class/infiniband/mlx5_0/ports/1/link_layer": "InfiniBand\n",
    "sys/module/kvm_amd/parameters/sev_snp": "Y\n",
    "query-gpu.csv": TABLE,
    "topo-m.txt": TOPOLOGY,
    "q.txt": REPORT,
    "pci.txt": ON_BUS,
}


def capture(hetq, name, **changes):
    for file, text in (CAPTURE | {"hostname.txt": f"{name}.site.example\n"} | changes).items():
        if text is not None:
            hetq.write(f"{name}/{file}", text)
    return name


def with_tool(hetq, name, script):
    hetq.env["PATH"] = f"{hetq.write(f'bin/{name}', script).parent}:{hetq.env['PATH']}"


def test_this_machine_is_the_same_with_hwloc_without_it_and_replayed(hetq):
    (node,) = hetq.json("discover", "--save=kept")["nodes"]
    assert (hetq.folder / "kept" / node["name"] / "hwloc.xml").exists()
    assert (node["cpus"], node["arch"]) == (os.cpu_count(), os.uname().machine)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**20
    assert 0.98 * memory < node["memory_mib"] < memory
    assert hetq.json("discover", f"kept/{node['name']}")["nodes"] == [node]
    with_tool(hetq, "lstopo-no-graphics", "#!/bin/sh\nexit 127\n")
    (plain,) = hetq.json("discover")["nodes"]
    for key in ("cpus", "sockets", "threads_per_core", "memory_mib", "cpu", "uarch"):
        assert plain[key] == node[key], key


def test_this_machines_node_is_shown_in_full(local):
    (node,) = local.json("discover")["nodes"]
    shown = local("nodes", node["name"]).stdout
    assert "NUMA 0" in shown and "2 x H100 SXM (stand-in): 2 free" in shown


def test_wiring_reaches_slurms_configuration_and_the_nodes_view(hetq):
    nearly = {"proc/meminfo": "MemTotal: 268430000 kB\n"}
    hetq("discover", capture(hetq, "g1"), capture(hetq, "g2", **nearly), "-o", "site.toml")
    (entry,) = tomllib.loads((hetq.folder / "site.toml").read_text())["node"]
    assert (entry["names"], entry["infiniband_rails"], entry["confidential"]) == ("g[1-2]", 1, True)
    assert (entry["gpus"][0]["link"], entry["gpus"][0]["driver"]) == ("nvlink", "550.1")
    assert (
        "NodeName=g[1-2] Name=gpu Type=a100 File=/dev/nvidia3 Cores=2-3 Links=0,0,-1,1"
        in hetq("site", "slurm-conf", "site.toml").stdout
    )
    last_row = hetq("nodes", "g2", "--on=site.toml").stdout.splitlines()[-1]
    assert last_row.split() == "3 A100 PCIe 40GB 2-3 2 /dev/nvidia2".split()


def test_a_card_that_the_catalogue_lacks_gets_an_entry(hetq):
    table = TABLE.replace("NVIDIA A100-PCIE-40GB, 40960", "NVIDIA Z900, 307200")
    hetq("discover", capture(hetq, "g1", **{"query-gpu.csv": table}), "-o", "site.toml")
    assert hetq.json("fit", "-Cvram>=300G", "--on=site.toml")["options"][0]["gpu"] == "NVIDIA Z900"


def test_hardware_is_entered_in_a_site_file_and_the_operators_choices_stay(hetq):
    before = """# Ours.
version = 1
[[node]]
names = "g[1-2]" # A remark.
cpus = 4
memory = "200G"
tags = ["rack4"]
notes = "Loud."
gpus = [{ type = "gpu0", count = 4 }]
[[partition]]
name = "p"
nodes = "g1"
"""
    hetq.write("site.toml", before)
    refused = hetq("discover", capture(hetq, "g1"), "-o", "site.toml", status=1)
    assert '+cpu = "AMD EPYC 7513"' in refused.stdout and "--yes" in refused.stderr
    assert (hetq.folder / "site.toml").read_text() == before
    hetq("discover", "g1", "-o", "site.toml", "--yes")
    assert (hetq.folder / "site.toml.old").read_text() == before
    text = (hetq.folder / "site.toml").read_text()
    found, untouched = tomllib.loads(text)["node"]
    assert text.startswith("# Ours.\n") and untouched["gpus"] == [{"type": "gpu0", "count": 4}]
    assert (found["memory"], found["tags"], found["notes"]) == ("200G", ["rack4"], "Loud.")
    assert (found["gpus"][0]["model"], found["gpus"][0]["type"]) == ("a100-pcie-40gb", "gpu0")
    assert "nothing has changed" in hetq("discover", "g1", "-o", "site.toml").stderr


@pytest.mark.parametrize(
    "script, problem",
    [
        ("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18", "mismatch"),
        ("exec sleep 600", "nvidia-smi hangs"),
    ],
)
def test_a_driver_that_fails_is_never_taken_for_no_gpus(hetq, script, problem):
    with_tool(hetq, "nvidia-smi", f"#!/bin/sh\n{script}\n")
    done = hetq("discover", "-o", "site.toml", status=3)
    assert problem in done.stderr and not (hetq.folder / "site.toml").exists()


def test_gpus_on_the_bus_that_no_driver_shows(hetq):
    lost = capture(hetq, "g1", **{"query-gpu.csv": None, "topo-m.txt": None})
    answer = hetq.json("discover", lost, capture(hetq, "g2"), status=3)
    assert [node["name"] for node in answer["nodes"]] == ["g2"]
    assert "g1: the PCI bus has 4 GPUs from NVIDIA" in answer["problems"][0]
    fewer = capture(hetq, "g3", **{"query-gpu.csv": TABLE.rpartition("GPU-3")[0]})
    assert "but the driver shows 3" in hetq("discover", fewer).stderr


@pytest.mark.parametrize(
    "stated, kind, says",
    [
        ("gpus = [{ model = 'a100', count = 6 }]", "gpu-count", "4 x A100 PCIe 40GB"),
        ("gpus = [{ model = 'a100-pcie-80gb', count = 4 }]", "gpu-model", "A100 PCIe 40GB"),
        ("gpus = [{ model = 'a100', count = 4 }]\nmemory = '512G'", "memory", "256G"),
        ("gpus = [{ model = 'a100', count = 4 }]\ninfiniband_rails = 2", "infiniband", "1"),
    ],
)
def test_drift_from_the_hardware(hetq, stated, kind, says):
    hetq.write("site.toml", f"version = 1\n[[node]]\nnames = 'g1'\n{stated}\n")
    answer = hetq.json("site check", "site.toml", "--hardware", capture(hetq, "g1"), status=1)
    (finding,) = answer["findings"]
    assert (finding["kind"], finding["sources"][0]["place"]) == (kind, "site.toml:3")
    assert finding["sources"][1] == {"place": "g1", "says": says}


@pytest.mark.parametrize("text", ["", "hello", "<topology><object", '{"device_list": 4}'])
def test_what_is_not_a_capture_is_refused_by_name(hetq, text):
    assert "odd.txt" in hetq("discover", hetq.write("odd.txt", text), status=2).stderr
