"""A stand-in for a Redfish composition service on loopback, with TLS, ETags, tasks and errors."""

import base64
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROOT = "/redfish/v1"
BLOCKS = f"{ROOT}/CompositionService/ResourceBlocks"
LOGIN = "composer:pass word"


def link(uri):
    return {"@odata.id": uri}


def error(status, message):
    info = [{"MessageId": "Base.1.0.GeneralError", "Message": message}]
    return status, {"error": {"code": "Base.1.0.GeneralError", "@Message.ExtendedInfo": info}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        size = int(self.headers.get("Content-Length", 0))
        request = json.loads(self.rfile.read(size)) if size else None
        if self.headers["Authorization"] == "Basic " + base64.b64encode(LOGIN.encode()).decode():
            status, body = self.server.mock.answer(self.path, request)
        else:
            status, body = error(401, "The credentials are wrong.")
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        if "@odata.etag" in body:
            self.send_header("ETag", body["@odata.etag"])
        if status == 202:
            self.send_header("Location", body["TaskMonitor"])
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET


class RedfishMock:
    """`holders` has each GPU's host, or None. `step(name, act)` makes each change, and may fail."""

    def __init__(self, folder, hosts, holders):
        self.hosts, self.holders = hosts, holders
        self.changes, self.tasks, self.moving = 0, [], set()
        self.stale_etags, self.task_seconds = 0, 0.03
        self.step = lambda name, act: act()
        self.check = lambda host: None
        self.certificate, self.credentials = folder / "fabric.pem", folder / "fabric.login"
        self.credentials.touch(0o600)
        self.credentials.write_text(LOGIN + "\n")
        making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        making += " -subj /CN=mock -addext subjectAltName=IP:127.0.0.1 -keyout key -out fabric.pem"
        subprocess.run(making.split(), cwd=folder, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, folder / "key")
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.server.mock = self
        self.server.handle_error = lambda *_: None  # Clients are killed on purpose.
        self.url = f"https://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def layout(self):
        return {host: self.holders.count(host) for host in self.hosts}

    def etag(self):
        return f'W/"{self.changes}"'

    def block(self, number):
        uri, holder = f"{BLOCKS}/GPU{number}", self.holders[number]
        state = "Composing" if number in self.moving else "Composed" if holder else "Unused"
        return {
            "@odata.etag": self.etag(),
            "ResourceBlockType": ["Processor"],
            "CompositionStatus": {"Reserved": False, "CompositionState": state},
            "Processors": [link(f"{uri}/Processors/1")],
            "Links": {"ComputerSystems": [link(self.system_uri(holder))] if holder else []},
        }

    def system_uri(self, host):
        return f"{ROOT}/Systems/{self.hosts.index(host)}"

    def system(self, host):
        blocks = [f"GPU{n}" for n, holder in enumerate(self.holders) if holder == host]
        actions = ("ComputerSystem.AddResourceBlock", "ComputerSystem.RemoveResourceBlock")
        return {
            "@odata.etag": self.etag(),
            "HostName": f"{host}.cluster.example",
            "Links": {"ResourceBlocks": [link(f"{BLOCKS}/{name}") for name in ["Drive", *blocks]]},
            "Actions": {f"#{a}": {"target": f"{self.system_uri(host)}/Do/{a}"} for a in actions},
        }

    def resources(self):
        gpus = [f"{BLOCKS}/GPU{n}" for n in range(len(self.holders))]
        found = {
            f"{ROOT}/": {
                name: link(f"{ROOT}/{name}") for name in ("Systems", "CompositionService")
            },
            f"{ROOT}/CompositionService": {"ResourceBlocks": link(BLOCKS)},
            f"{ROOT}/Systems": {"Members": [link(self.system_uri(host)) for host in self.hosts]},
            BLOCKS: {
                "Members": [link(f"{BLOCKS}/Drive"), link(gpus[0])],
                "Members@odata.nextLink": f"{BLOCKS}?$skip=2",
            },
            f"{BLOCKS}?$skip=2": {"Members": [link(uri) for uri in gpus[1:]]},
            f"{BLOCKS}/Drive": {"CompositionStatus": {"CompositionState": "Unused"}},
        }
        for number, uri in enumerate(gpus):
            found |= {uri: self.block(number), f"{uri}/Processors/1": {"ProcessorType": "GPU"}}
        return found | {self.system_uri(host): self.system(host) for host in self.hosts}

    def answer(self, path, request):
        if path.startswith(f"{ROOT}/TaskMonitors/"):
            task = self.tasks[int(path.rpartition("/")[2])]
            return (202 if task["TaskState"] == "Running" else 200), task
        if request is None:
            found = self.resources().get(path)
            return (200, found) if found else error(404, "There is no such resource.")
        host, adds = self.hosts[int(path.split("/")[4])], path.endswith("AddResourceBlock")
        number = int(request["ResourceBlock"]["@odata.id"].rpartition("GPU")[2])
        if self.stale_etags:
            self.stale_etags -= 1
            self.changes += 1
        if {request.get("ResourceBlockETag"), request.get("ComputerSystemETag")} != {self.etag()}:
            return error(428, "The ETag is out of date.")
        if number in self.moving or self.holders[number] != (None if adds else host):
            return error(409, "The resource is in use.")
        self.moving.add(number)
        task = {"TaskState": "Running", "TaskMonitor": f"{ROOT}/TaskMonitors/{len(self.tasks)}"}
        self.tasks.append(task)
        threading.Timer(self.task_seconds, self.carry_out, (task, number, host, adds)).start()
        return 202, dict(task)

    def carry_out(self, task, number, host, adds):
        def act():
            self.check(host)
            self.holders[number] = host if adds else None
            self.changes += 1
            return ""

        done = self.step(f"{'attach' if adds else 'detach'} {host}", act) is not None
        self.moving.discard(number)
        task["Messages"] = [] if done else [{"Message": "The switch has refused."}]
        task["TaskState"] = "Completed" if done else "Exception"
