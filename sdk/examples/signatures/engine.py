"""An example analyzer for Proven, that depends only on grpcio and engine.proto.

It reports a public Python function whose head signature rejects a call that the
base signature accepted. `make` builds it; see docs/plugins.md.
"""

import ast
import json
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
from proven.engine.v1 import engine_pb2 as pb
from proven.engine.v1 import engine_pb2_grpc as rpc

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


def iter_public_functions(body: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, FunctionNode]]:
    for node in body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield from iter_public_functions(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, FunctionNode) and (node.name == "__init__" or not node.name.startswith("_")):
            yield prefix + node.name, node


def get_names(args: list[ast.arg]) -> list[str]:
    return [arg.arg for arg in args]


def get_required_names(args: ast.arguments) -> set[str]:
    positional = get_names(args.posonlyargs + args.args)
    keywords = {arg.arg for arg, default in zip(args.kwonlyargs, args.kw_defaults) if default is None}
    return set(positional[: len(positional) - len(args.defaults)]) | keywords


def iter_breaking_changes(base: ast.arguments, head: ast.arguments) -> Iterator[str]:
    removed = set(get_names(base.args + base.kwonlyargs)) - set(get_names(head.args + head.kwonlyargs))
    if removed and not head.kwarg:
        yield f"no longer takes {', '.join(sorted(removed))}"
    # Renaming a positional-only parameter does not affect callers.
    renamed = get_names(head.posonlyargs + head.args)[: len(base.posonlyargs)]
    if newly_required := get_required_names(head) - get_required_names(base) - set(renamed):
        yield f"now requires {', '.join(sorted(newly_required))}"


def check_file(file: pb.File) -> Iterator[pb.Finding]:
    base = dict(iter_public_functions(ast.parse(file.old_content).body))
    for name, function in dict(iter_public_functions(ast.parse(file.content).body)).items():
        if name in base and (reasons := list(iter_breaking_changes(base[name].args, function.args))):
            yield pb.Finding(
                rule="broken-call",
                path=file.path,
                start_line=function.lineno,
                severity=pb.SEVERITY_WARNING,
                title=f"{name} {' and '.join(reasons)}",
                message="A caller outside this change may now raise TypeError.",
            )


class SignatureAnalyzer:
    def Describe(self, request: pb.DescribeRequest, context: grpc.ServicerContext) -> pb.DescribeResponse:
        return pb.DescribeResponse(name="signatures", version="1.0.0", kinds=[pb.KIND_ANALYZER])

    def Configure(self, request: pb.ConfigureRequest, context: grpc.ServicerContext) -> pb.ConfigureResponse:
        if config := json.loads(request.config or "{}"):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"the plugin accepts no settings but got {config}")
        return pb.ConfigureResponse()

    def Analyze(self, request: pb.AnalyzeRequest, context: grpc.ServicerContext) -> pb.AnalyzeResponse:
        response = pb.AnalyzeResponse()
        for file in request.change.files:
            name = os.path.basename(file.path)
            if file.old_content and name.endswith(b".py") and not name.startswith((b"test_", b"conftest.")):
                try:
                    response.findings.extend(check_file(file))
                except (SyntaxError, ValueError, RecursionError):
                    response.notices.append(f"{file.path.decode(errors='replace')} does not parse, and was not checked")
        return response


def serve_plugin() -> None:
    if os.environ.get("PROVEN_PLUGIN") != "engine":
        sys.exit("This is a plugin: add it with `proven engines add`.")
    shutdown_event = threading.Event()

    def handle_shutdown(request: bytes, context: grpc.ServicerContext) -> bytes:
        shutdown_event.set()
        return b""

    def wait_for_host_exit() -> None:
        os.read(0, 1)  # returns at EOF, when the host exits or is killed
        shutdown_event.set()

    controller = grpc.method_handlers_generic_handler(
        "plugin.GRPCController", {"Shutdown": grpc.unary_unary_rpc_method_handler(handle_shutdown)}
    )
    server = grpc.server(ThreadPoolExecutor(), [controller], options=[("grpc.max_receive_message_length", -1)])
    rpc.add_EngineServiceServicer_to_server(SignatureAnalyzer(), server)
    rpc.add_AnalyzerServiceServicer_to_server(SignatureAnalyzer(), server)
    socket_path = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "engine")
    server.add_insecure_port(f"unix:{socket_path}")
    server.start()
    print(f"1|1|unix|{socket_path}|grpc", flush=True)
    threading.Thread(target=wait_for_host_exit, daemon=True).start()
    shutdown_event.wait()
    server.stop(grace=0.2).wait()


if __name__ == "__main__":
    serve_plugin()
