MPICC ?= $(firstword $(shell command -v mpicc.mpich mpicc) mpicc)
MPIFORT ?= $(firstword $(shell command -v mpif90.mpich mpif90) mpif90)
EXAMPLES = $(patsubst examples/%.hpd,target/examples/%,$(filter-out examples/bins.hpd,$(wildcard examples/*.hpd))) target/examples/topology
# The ends of the names of the tests that run real applications under --strict.
STRICT_APPLICATIONS = _use_mpi_correctly _has_no_other_misuse _has_one_misuse
FOR_AARCH64 = CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$(CURDIR)/scripts/run-aarch64 scripts/with-rust-for aarch64 cargo
# Run control, a compiled condition, both kinds of watchpoint, calls, the recorder under MPICH, and Yama.
AARCH64_BRIEFLY = an_exclusive_sequence sve_registers x7_is_kept ends_a_wait_as_usual examples::deadlock yama::attaching
# What depends on the page size, the C library or the release of Python.
AARCH64_DEBIAN13 = arch:: hazards:: watchpoints:: memory:: cores:: snapshots:: python::debian examples::bins yama::
AARCH64 = --locked --target aarch64-unknown-linux-gnu
TARGET = $(abspath $(or $(CARGO_TARGET_DIR),target))
NODE_PACKAGES = $(TARGET)/node/node_modules
NODE_TEST = NODE_PATH=$(NODE_PACKAGES) node --test --test-reporter spec
TYPE_CHECK = $(NODE_PACKAGES)/.bin/tsc --allowJs --checkJs --strict --noEmit --skipLibCheck
PAGE = src/frontend/web/page
SCRIPTS = $(wildcard $(PAGE)/*.js tests/*.js tests/editor/*.js tests/web/*.js benches/speed/*.js editors/vscode/*.js) eslint.config.js

.PHONY: build dist vscode demo test test-editors test-web test-vscode test-corpus test-strict test-replay test-matrix test-limits test-libraries test-python test-aarch64 test-aarch64-debian13 test-aarch64-briefly test-cluster test-package test-release soak fuzz bench lint docs examples

build:
	cargo build --release --locked

dist:
	@scripts/setup dist
	@scripts/dist

vscode:
	@scripts/setup vscode
	@mkdir -p $(TARGET)
	cd editors/vscode && npx --yes @vscode/vsce@3.9.2 package --no-dependencies --allow-missing-repository --skip-license \
		--out $(TARGET)/hpd.vsix

# The compilers are looked up in a second make, after the set-up has installed them.
demo:
	@scripts/setup demo
	@$(MAKE) --no-print-directory build target/examples/deadlock
	@scripts/demo

test:
	@scripts/setup test
	@scripts/fetch-clients
	cargo test --locked
	@$(MAKE) --no-print-directory test-editors

test-editors:
	@scripts/setup test
	@scripts/fetch-editor-clients
	cargo build --locked
	$(NODE_TEST) tests/editor/*.test.js

test-web:
	@scripts/setup test
	@scripts/setup browser
	@scripts/fetch-node-packages
	cargo build --locked
	$(NODE_TEST) tests/web/*.test.js

# It needs micromamba. The screenshots go to target/screenshots.
test-vscode: vscode
	@scripts/setup test
	@scripts/setup browser
	@scripts/fetch-editor-clients vscode
	cargo build --locked
	$(NODE_TEST) tests/editor/vscode.js

test-corpus:
	@scripts/setup test
	cargo test --locked --test debugger -- --ignored corpus:: transparency:: stalls:: real_programs:: memory:: strict:: \
		$(addprefix --skip ,$(STRICT_APPLICATIONS))

test-strict:
	@scripts/setup test
	cargo test --locked --test debugger -- --ignored $(STRICT_APPLICATIONS) matrix::all_misuse

# Generated programs with 60 seeds on each MPI.
test-replay:
	@scripts/setup test
	cargo test --locked --test debugger -- --ignored replay::

# The newer MPIs, after the same tests on Debian's. It needs micromamba.
test-matrix: test-corpus
	@scripts/fetch-mpis
	cargo test --locked --test debugger -- recorder:: stalls::
	PATH="$$PATH:$(CURDIR)/target/mpis/bin" cargo test --locked --test debugger -- --ignored matrix::

test-limits:
	@scripts/setup test
	cargo test --locked --test debugger -- --ignored limits:: growth::

test-libraries:
	@scripts/setup test
	cargo test --locked --test debugger -- --ignored libraries::

# It needs micromamba.
test-python:
	@scripts/setup test
	@scripts/fetch-pythons
	cargo test --locked --test debugger -- --ignored python:: python_ranks::

# In an emulated machine. ONLY="hazards:: calls::" picks some. The batch clients are fetched for this machine's processor.
test-aarch64:
	@scripts/setup aarch64
	@scripts/fetch-aarch64
	$(FOR_AARCH64) test $(AARCH64) --profile emulated --no-fail-fast --lib --test debugger -- --skip batch_clients:: $(ONLY)

# The second machine has no SVE.
test-aarch64-debian13:
	MACHINE=debian13 $(MAKE) test-aarch64 ONLY="$(AARCH64_DEBIAN13) --skip sve_"

# The build is not optimised, which is quicker for a few tests. Clippy compiles it, and so sees what only AArch64 has.
test-aarch64-briefly:
	@scripts/setup aarch64
	@scripts/fetch-aarch64
	RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings \
		$(FOR_AARCH64) test $(AARCH64) --profile unoptimised --test debugger -- $(AARCH64_BRIEFLY)

# Needs root, or sudo, for its namespaces.
test-cluster:
	@scripts/setup cluster
	cargo test --locked --test debugger --config 'target."cfg(unix)".runner = "scripts/cluster"' \
		-- --ignored --test-threads 1 real_cluster::$(ONLY)

test-package:
	@scripts/setup test
	cargo test --locked --test debugger -- --ignored installed::the_packaged_crate

# Installs hpd in each of the three ways. The one from git is of the last commit.
test-release: dist
	@scripts/setup test
	@scripts/setup aarch64
	@scripts/fetch-aarch64
	cargo test --locked --test debugger -- --ignored --test-threads 1 installed::

soak:
	@scripts/setup test
	cargo test --locked --release --test debugger -- --ignored --test-threads 1 --nocapture soak::

# PARSERS="sets dis" picks some, and SECONDS_EACH says for how long.
fuzz:
	@scripts/setup fuzz
	scripts/fuzz $(PARSERS)

# ROWS="scale stats" picks some.
bench:
	@scripts/setup test
	@$(if $(filter python,$(or $(ROWS),python)),scripts/fetch-pythons)
	@$(if $(filter browser,$(or $(ROWS),browser)),scripts/setup browser && scripts/fetch-node-packages)
	NODE_PATH=$(NODE_PACKAGES) cargo bench --locked --bench speed -- $(ROWS)

lint:
	@scripts/setup lint
	@scripts/fetch-node-packages
	cargo fmt --check
	rustfmt --check --edition 2024 shim/lib.rs shim/heap/lib.rs shim/blocks/lib.rs fuzz/parsers.rs
	cargo clippy --locked --all-targets -- -D warnings
	$(NODE_PACKAGES)/.bin/prettier --log-level warn --print-width 120 --check $(SCRIPTS) $(PAGE)/*.ts
	NODE_PATH=$(NODE_PACKAGES) $(NODE_PACKAGES)/.bin/eslint $(SCRIPTS) src/render/profile.js
	$(TYPE_CHECK) --target es2020 src/render/profile.js
	$(TYPE_CHECK) --target es2022 --module es2022 $(PAGE)/*.js $(PAGE)/protocol.d.ts
	$(TYPE_CHECK) --target es2020 --module commonjs --typeRoots $(NODE_PACKAGES)/@types --types node,vscode editors/vscode/extension.js
	pyflakes3 tests examples src
	mypy --strict --cache-dir target/mypy src/rm_client/python_probe.py
	shellcheck .ci/run scripts/*

docs:
	HPD_WRITE_DOCS=1 cargo test --locked --lib reference_page_is_current

examples: $(EXAMPLES)

target/examples/histogram target/examples/race: CFLAGS = -fopenmp

target/examples/%: examples/%.c
	@mkdir -p $(@D)
	$(MPICC) -g -O0 $(CFLAGS) $< -o $@ -lm

target/examples/%: examples/%.f90
	@mkdir -p $(@D)
	$(MPIFORT) -g -O0 -J $(@D) $< -o $@
