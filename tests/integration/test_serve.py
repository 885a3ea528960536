"""The live page, over HTTP and in headless Chromium."""

import contextlib
import getpass
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from conftest import EXAMPLES, example_lab
from prometheus_client.parser import text_string_to_metric_families
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys
from slurm_lab import SYSTEM_PATH, wait_for

VACC = f"--on={EXAMPLES}/vacc.toml"
MARKUP = "<img src=x onerror=alert(1)>"


class Server:
    def __init__(self, process):
        self.process = process
        while "serving" not in (line := process.stderr.readline()):
            assert line, "it did not start"
        self.url = line.split()[-1]
        self.port = int(re.search(r":(\d+)/", self.url)[1])

    def ask(self, path, method="GET", **options):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request(method, path, **options)
            reply = link.getresponse()
            return reply.status, reply.read().decode()

    def get(self, path="/", **form):
        status, text = self.ask(path + ("?" + urlencode(form) if form else ""))
        assert status == 200, text
        return text

    def metric(self, name, **labels):
        samples = [
            sample
            for family in text_string_to_metric_families(self.get("/metrics"))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        assert samples
        return sum(sample.value for sample in samples)


@contextlib.contextmanager
def serving(hetq, *argv):
    with hetq.spawn("serve", "--listen=0", *argv, stderr=subprocess.PIPE) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def page(hetq):
    with serving(hetq, VACC) as server:
        yield server


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    for flag in ["--headless", "--disable-background-networking", "--disable-component-update"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    emulate(chromium, 1280, "light")
    chromium.get("about:blank")
    chromium.get_log("browser")
    return chromium


def emulate(browser, width, scheme):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


def shown(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)"
    return browser.execute_script(script, selector)


def tab_to(browser, selector):
    for _ in range(40):
        ActionChains(browser).send_keys(Keys.TAB).perform()
        if browser.execute_script("return document.activeElement.matches(arguments[0])", selector):
            return
    pytest.fail(f"Tab never reaches {selector}")


def luminance(colour):
    red, green, blue = (
        ((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in re.findall(r"\d+", colour)[:3]
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize(
    "form",
    [
        {"constraint": "vram>=80G&fp64", "gpus": "2"},
        {"model": "70B", "dtype": "int8", "for": "vllm"},
        {"constraint": "vram>=500G", "gpus": "1"},
    ],
)
def test_the_picker_answers_as_fit_does(hetq, page, form):
    ours = json.loads(page.get("/fit.json", **form))
    theirs = hetq.json("fit", VACC, *(f"--{k}={v}" for k, v in form.items()), status=None)
    for answer in ours, theirs:
        answer["options"] = [(o["gpu"], o["gpus_needed"], o["nodes"]) for o in answer["options"]]
    for key in "feasible", "options", "ruled_out", "explanation":
        assert ours[key] == theirs[key]


def test_by_keyboard_from_needs_to_lines_that_fit(hetq, page, browser):
    browser.get(page.url)
    assert len(shown(browser, ".card")) == 5
    tab_to(browser, "[name=constraint]")
    ActionChains(browser).send_keys("vram>=80G&fp64", Keys.TAB, "2", Keys.ENTER).perform()
    options = wait_for(lambda: shown(browser, ".options h3"), "the answer")
    assert [text[:12] for text in options] == ["2 × H200 SXM", "2 × H200 NVL", "2 × H100 SXM"]
    browser.execute_cdp_cmd(
        "Browser.grantPermissions",
        {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]},
    )
    tab_to(browser, "#answer > .copy button")
    ActionChains(browser).send_keys(Keys.ENTER).perform()
    wait_for(lambda: shown(browser, "#answer > .copy button") != ["Copy"], "the button")
    lines = browser.execute_async_script("navigator.clipboard.readText().then(arguments[0])")
    assert lines.startswith("#SBATCH") and "vram" not in lines
    answer = hetq.json("fit", VACC, hetq.write("job.sh", "#!/bin/sh\n" + lines))
    assert {option["gpu"] for option in answer["options"]} == {"H200 SXM", "H200 NVL", "H100 SXM"}
    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    assert loaded and all(each["name"].startswith(page.url) for each in loaded)
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [360, 1280])
def test_it_fits_the_screen_and_can_be_read(page, browser, width, scheme):
    emulate(browser, width, scheme)
    browser.get(page.url + "?model=70B&time=4:00:00")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    style = "return getComputedStyle(document.querySelector(arguments[0]))[arguments[1]]"
    paper = luminance(browser.execute_script(style, "body", "backgroundColor"))
    assert (paper > 0.5) == (scheme == "light")
    for text in "h1", ".soft", ".good":
        darker, lighter = sorted([paper, luminance(browser.execute_script(style, text, "color"))])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5


def test_text_stays_text(page, browser):
    for field in "constraint", "model", "for", "partition", "time":
        browser.get(page.url + "?" + urlencode({field: '">' + MARKUP}))
        assert shown(browser, ".refusal") and not shown(browser, "img")


def test_a_visitor_cannot_name_a_file(hetq, page):
    path = hetq.write("config.json", "{}")
    assert "does not know the model" in page.get(model=path)
    assert page.ask("/fit.json?" + urlencode({"model": path}))[0] == 400
    assert page.ask("/../config.json")[0] == 404


def test_it_is_read_only_and_bounded(page):
    assert page.url.startswith("http://127.0.0.1:")
    assert page.ask("/", "POST")[0] == 501
    assert page.ask("/", headers={"Host": "elsewhere.example"})[0] == 403
    for request in b"GET /" + b"a" * 40000, b"GET / HTTP/1.1\r\nContent-Length: 9999999\r\n\r\n":
        with socket.create_connection(("127.0.0.1", page.port), 30) as link:
            link.sendall(request)
            assert link.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 413")
    assert page.metric("hetq_gpus", state="free") == 164


def test_a_site_that_cannot_be_read_stops_it(hetq):
    assert "missing.toml" in hetq("serve", "--on=missing.toml", "--listen=0", status=2).stderr
    assert "has no port" in hetq("serve", VACC, "--listen=everywhere", status=2).stderr


def test_the_local_engine_and_its_stand_ins(local):
    local.submit("--gpus=1", "-Cgpu=l40s", "--wrap=sleep 60")
    with serving(local, "--interval=1") as page:
        wait_for(
            lambda: page.metric("hetq_gpus", state="busy", model="L40S (stand-in)") == 1, "the job"
        )
        assert "stand-ins" in page.get()


class TestOnSlurm:
    @pytest.fixture(scope="class")
    def lab(self):
        with example_lab("vacc") as running:
            yield running

    @pytest.fixture
    def calls(self, on_lab):
        """Logs each call to Slurm, and fails them while there is a file named `down`."""
        folder = on_lab.folder
        for name in "scontrol", "squeue":
            real = shutil.which(name, path=SYSTEM_PATH)
            script = f'echo {name} >>{folder}/calls; [ ! -e {folder}/down ] && exec {real} "$@"'
            on_lab.write(f"bin/{name}", f"#!/bin/sh\n{script}\n")
        on_lab.env["PATH"] = f"{folder}/bin:{on_lab.env['PATH']}"
        return folder / "calls"

    def test_visitors_cost_slurm_nothing(self, on_lab, calls):
        with serving(on_lab, "--interval=3600") as page:
            before = calls.read_text()
            assert "squeue" in before
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(page.get, ["/", "/live", "/metrics", "/?gpus=2"] * 25))
            assert calls.read_text() == before and page.metric("hetq_reads_total") == 1

    def test_names_are_shown_only_if_asked(self, on_lab, lab, browser):
        lab.started(on_lab.submit("-J", "secret" + MARKUP, "-G2", "-Cgpu=a100", "--wrap=sleep 60"))
        on_lab("drain", "h100node02", "--reason=secret fan")
        with serving(on_lab) as page:
            assert page.metric("hetq_gpus", state="busy") == 2
            assert page.metric("hetq_gpus", state="out_of_service") == 4
            assert page.metric("hetq_jobs", state="running") == 1
            for path in "/", "/metrics", "/?constraint=gpu%3Dh100&gpus=8", "/fit.json?gpus=4":
                assert not re.search(rf"secret|\b{getpass.getuser()}\b", page.get(path))
        with serving(on_lab, "--show-names") as page:
            browser.get(page.url)
            assert "secret" + MARKUP in shown(browser, "td, th") and not shown(browser, "img")
        on_lab("resume", "h100node02")

    def test_it_follows_the_queue_and_says_when_it_is_stale(self, on_lab, calls, browser):
        def alerts():
            return " ".join(shown(browser, ".stale:not([hidden])"))

        with serving(on_lab, "--interval=1") as page:
            browser.get(page.url)
            on_lab.submit("-G2", "-Cgpu=a100", "--wrap=sleep 60")
            wait_for(lambda: "2 of 4 free" in " ".join(shown(browser, ".card")), "the job")
            assert not alerts()
            down = on_lab.write("down", "")
            wait_for(lambda: "has not answered since" in alerts(), "the notice")
            assert page.metric("hetq_stale") == 1 and len(shown(browser, ".card")) == 5
            down.unlink()
            wait_for(lambda: not alerts(), "the notice to go")
        wait_for(lambda: "lost its server" in alerts(), "the page to notice")
