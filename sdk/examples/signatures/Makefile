# The executable is engine.py with a shebang that names its virtual environment,
# so it does not depend on the python3 on PATH, and its checksum covers the source.
build/proven-engine-signatures: engine.py build/proven
	{ echo '#!$(CURDIR)/build/venv/bin/python'; cat engine.py; } > $@
	chmod +x $@

build/proven: ../../proto/proven/engine/v1/engine.proto | build/venv/installed
	build/venv/bin/python -m grpc_tools.protoc -I ../../proto --python_out=build --pyi_out=build --grpc_python_out=build $<
	touch $@

build/venv/installed:
	python3 -m venv build/venv
	build/venv/bin/pip install -q grpcio grpcio-tools
	touch $@

.PHONY: lint
lint: build/proven
	build/venv/bin/pip install -q ruff mypy types-grpcio types-protobuf
	build/venv/bin/ruff check --no-cache --line-length 120 engine.py
	build/venv/bin/ruff format --no-cache --line-length 120 --check engine.py
	build/venv/bin/mypy engine.py
