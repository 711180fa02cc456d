# Everything is installed into .tools, which git ignores. `make clean` removes it.
PYTHON ?= python3
BIN := .tools/venv/bin
VENV := .tools/venv/.installed
TERRAFORM := TF_CLI_CONFIG_FILE=.tools/terraform/mirror.tfrc CHECKPOINT_DISABLE=1 .tools/terraform/bin/terraform

.PHONY: test quick lint format tools terraform clean

test: lint ## Every check and every test
	$(BIN)/pytest -n 3 --dist loadfile

quick: $(VENV) ## The tests that need no Terraform and no server
	$(BIN)/pytest -q -m "not terraform_cli and not slow"

lint: tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(TERRAFORM) fmt -check -diff -recursive
	.tools/tflint/bin/tflint --recursive --config "$(CURDIR)/.tflint.hcl"

format: terraform
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(TERRAFORM) fmt -recursive

tools: $(VENV) ## Every tool that the checks and tests need
	@$(BIN)/python -m dev.toolchain

terraform: $(VENV) ## Only Terraform and its providers
	@$(BIN)/python -m dev.toolchain terraform

clean:
	rm -rf .tools

$(VENV): pyproject.toml dev/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "snowfence needs Python 3.11 or later. Try: make PYTHON=python3.13")'
	@echo "Installing Python packages into .tools/venv"
	@$(PYTHON) -m venv .tools/venv
	@$(BIN)/python -m pip install --quiet --quiet --disable-pip-version-check uv
	@$(BIN)/uv pip install --quiet --python $(BIN)/python -r dev/requirements.txt -e ".[cli]"
	@touch $@
