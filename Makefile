MPICC ?= $(firstword $(shell command -v mpicc.mpich mpicc) mpicc)
MPIFORT ?= $(firstword $(shell command -v mpif90.mpich mpif90) mpif90)
EXAMPLES = $(patsubst examples/%.hpd,target/examples/%,$(wildcard examples/*.hpd)) target/examples/topology

.PHONY: build demo test test-cluster bench lint docs examples

build:
	cargo build --release --locked

# The compilers are looked up in a second make, after the set-up has installed them.
demo:
	@scripts/setup demo
	@$(MAKE) --no-print-directory build target/examples/deadlock
	@scripts/demo

test:
	@scripts/setup test
	@scripts/fetch-clients
	cargo test --locked

# Needs root, or sudo, for its namespaces.
test-cluster:
	@scripts/setup cluster
	cargo test --locked --test debugger --config 'target."cfg(unix)".runner = "scripts/cluster"' \
		-- --ignored --test-threads 1 real_cluster::$(ONLY)

# ROWS="scale stats" picks some.
bench:
	@scripts/setup test
	cargo bench --locked --bench speed -- $(ROWS)

lint:
	@scripts/setup lint
	cargo fmt --check
	rustfmt --check --edition 2024 shim/lib.rs
	cargo check --locked
	cargo clippy --locked --all-targets -- -D warnings
	NODE_PATH=/usr/share/nodejs eslint --format unix --no-eslintrc --config .eslintrc.json src/render/profile.js
	tsc --allowJs --checkJs --strict --noEmit --target es2020 src/render/profile.js
	pyflakes3 tests
	shellcheck .ci/run scripts/*

docs:
	HPD_WRITE_DOCS=1 cargo test --locked --bin hpd the_reference_page_is_current

examples: $(EXAMPLES)

target/examples/%: examples/%.c
	@mkdir -p $(@D)
	$(MPICC) -g -O0 $< -o $@ -lm

target/examples/%: examples/%.f90
	@mkdir -p $(@D)
	$(MPIFORT) -g -O0 -J $(@D) $< -o $@
