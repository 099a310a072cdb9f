# Each target does all its own set-up on Debian or Ubuntu: packages, .venv and the build.

BASELINE_TRITON := 3.6.0
NEWEST_TRITON := 3.9.0
TRITON ?= $(NEWEST_TRITON)

TOOL_PACKAGES := g++ cmake ninja-build python3-venv libssl-dev libfmt-dev nlohmann-json3-dev \
  libcli11-dev libtomlplusplus-dev libcurl4-openssl-dev
TEST_PACKAGES := git clang clang-format-19 clang-tidy-22 libgtest-dev libgmock-dev \
  librapidcheck-dev libbenchmark-dev lld llvm g++-aarch64-linux-gnu g++-mingw-w64-x86-64-win32 \
  qemu-user libclang-rt-22-dev clang-22 nginx-light pkg-config zsh fish ccache
JOBS := $(shell nproc)
PYTEST := .venv/bin/pytest -q -n $(JOBS) --dist loadgroup
# The wheel's test builds the tool again in another folder, and so shares its objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_IGNOREOPTIONS := -Werror

.PHONY: setup demo tool-for-tests setup-tests test test-triton lint format bench sweep packages clean
.NOTPARALLEL:

packages:
	@scripts/install-packages $(TOOL_PACKAGES)

.venv/ready: | packages
	python3 -m venv .venv
	.venv/bin/pip install -q triton==$(BASELINE_TRITON)
	@touch $@

.venv/ready-for-tests: requirements-test.txt .venv/ready
	.venv/bin/pip install -q --no-compile -r $<
	@touch $@

.venv-triton-newest/ready: VERSION = $(NEWEST_TRITON)
.venv-triton-%/ready: | packages
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q triton==$(or $(VERSION),$*)
	@touch $@

.venv-ascend/ready: | packages
	python3 -m venv $(@D)
	@# It has no wheel for every Python. Its test is then skipped.
	if $(@D)/bin/pip install -q --no-compile triton-ascend==3.2.0 pybind11; then touch $@; fi

setup: packages .venv/ready
	@[ -f build/build.ninja ] || cmake -S . -B build -G Ninja
	cmake --build build --target precast -j $(JOBS)
	@rm -rf .venv/share/precast
	@cmake --install build --prefix .venv >/dev/null

demo: setup
	.venv/bin/precast -C examples/starter build --out build/demo
	.venv/bin/precast -C examples/starter inspect
	cc examples/starter/main.c -Ibuild/demo/include build/demo/lib/libops.a -ldl -o build/demo/main
	@ls build/demo/include/* build/demo/lib/* build/demo/main
	build/demo/main
	@if .venv/bin/python -c 'import importlib.util as u; exit(not u.find_spec("torch"))'; then \
	  set -x; .venv/bin/precast -C examples/starter test --device cpu --target sm_90a; fi

tool-for-tests:
	@scripts/install-packages $(TEST_PACKAGES)
	cmake -S . -B build -G Ninja -DPRECAST_BUILD_TESTS=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
	cmake --build build --target precast -j $(JOBS)

# pip takes minutes on one processor, so the tool is built meanwhile.
setup-tests: packages .venv/ready
	@$(MAKE) --no-print-directory .venv/ready-for-tests .venv-ascend/ready & pip=$$!; \
	  $(MAKE) --no-print-directory tool-for-tests; built=$$?; wait $$pip && exit $$built
	cmake --build build -j $(JOBS)
	@$(MAKE) --no-print-directory setup

test: setup-tests lint test-triton
	ctest --test-dir build -j $(JOBS) --output-on-failure --progress
	$(PYTEST)

# What depends on Triton's version, against another: make test-triton TRITON=3.7.1
test-triton: setup-tests .venv-triton-$(subst $(NEWEST_TRITON),newest,$(TRITON))/ready
	PRECAST_TEST_PYTHON=$(abspath $(dir $(lastword $^)))/bin/python $(PYTEST) -m triton

lint: setup-tests
	scripts/lint

format: .venv/ready-for-tests
	scripts/lint --fix

# What needs no GPU. scripts/gpu-check has the rest.
bench: setup-tests
	build/bin/call_overhead --benchmark_repetitions=9 --benchmark_min_time=0.2 \
	  --benchmark_enable_random_interleaving --benchmark_report_aggregates_only | grep median
	PYTHONPATH=tests .venv/bin/python bench/no_change_build.py
	PYTHONPATH=tests .venv/bin/python bench/vendoring.py
	PYTHONPATH=tests .venv/bin/python bench/scale.py
	PYTHONPATH=tests .venv/bin/python bench/launches.py

sweep: setup-tests
	.venv/bin/python scripts/sweep_liger.py

clean:
	rm -rf build .venv .venv-*
