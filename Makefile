# Each target does its own set-up on Debian or Ubuntu. docs/testing.md describes them.

BASELINE_TRITON := 3.6.0
NEWEST_TRITON := 3.9.0
CUDA_TOOLKIT := 13.0.2
ENGINES := vllm==0.22.1 compressed-tensors==0.15.0.1 sglang==0.5.12.post1 \
  sglang-kernel==0.4.2.post2 flag_gems==5.0.2
TILEIRAS := 13.5.1
TRITON ?= $(NEWEST_TRITON)

TOOL_PACKAGES := g++ cmake ninja-build python3-venv libssl-dev libfmt-dev nlohmann-json3-dev \
  libcli11-dev libtomlplusplus-dev libcurl4-openssl-dev
# These are unpacked into build/packages, unless the system has them.
TEST_LIBRARIES := libgtest-dev libgmock-dev librapidcheck-dev
EXTENDED_PACKAGES := git clang clang-format-19 clang-tidy-22 libbenchmark-dev lld llvm \
  g++-aarch64-linux-gnu g++-mingw-w64-x86-64-win32 qemu-user libclang-rt-22-dev clang-22 \
  nginx-light pkg-config zsh fish ccache $(if $(shell command -v cargo),,cargo)

# `make test` turns this off, so that it sets up only what its own tests need.
EXTENDED := ON
ENVIRONMENTS := .venv/ready-for-tests
ifeq ($(EXTENDED),ON)
  ENVIRONMENTS += .venv-triton-newest/ready .venv-ascend/ready
endif
ifeq ($(shell command -v nvcc),)
  ENVIRONMENTS += .venv-cuda/ready
  export PATH := $(PATH):$(CURDIR)/.venv-cuda/nvidia/cu13/bin
endif
# cuTile's compiler is proprietary and large. Only `make tileiras` and `make gpu-files` fetch it.
export PATH := $(PATH):$(CURDIR)/.venv-tileiras/nvidia/cu13/bin

JOBS := $(shell nproc)
CTEST := ctest --test-dir build -j $(JOBS) --output-on-failure --progress
PYTEST := .venv/bin/pytest -q -n $(JOBS) --dist loadgroup --no-loadscope-reorder
# $(call with_triton,FOLDER) runs the tests that depend on Triton's version in that environment.
with_triton = PRECAST_TEST_PYTHON=$(abspath $(1))/bin/python $(PYTEST) -m triton
# $(call together,A,B) runs two commands at once, and fails if either fails.
together = { $(1); } & first=$$!; $(2); second=$$?; wait $$first && exit $$second

# The wheel's test builds the tool again in another folder, and reuses these objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_IGNOREOPTIONS := -Werror
# pip is told not to compile its packages, so Python must keep the bytecode of those that are used.
unexport PYTHONDONTWRITEBYTECODE
MAKEFLAGS += --no-print-directory

.PHONY: packages setup demo tool-for-tests setup-tests test test-all test-triton test-engines \
  test-long lint format bench gpu-files tileiras sweep clean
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

# triton-ascend has no wheel for some versions of Python. Its test is then skipped.
.venv-ascend/ready: | packages
	python3 -m venv $(@D)
	if $(@D)/bin/pip install -q --no-compile triton-ascend==3.2.0 pybind11; then touch $@; fi

# It sees the packages of .venv, so PyTorch is not installed twice.
.venv-engines/ready: requirements-engines.txt .venv/ready-for-tests
	python3 -m venv $(@D)
	echo $(CURDIR)/.venv/lib/python3*/site-packages > "$$(echo $(@D)/lib/python3*/site-packages)/base.pth"
	$(@D)/bin/pip install -q --no-compile -r $<
	$(@D)/bin/pip install -q --no-compile --no-deps $(ENGINES)
	@touch $@

# NVIDIA's wheels put the libraries in lib, and nvcc looks for them in lib64.
.venv-cuda/ready: | .venv/ready
	.venv/bin/pip install -q --upgrade --target $(@D) \
	  'cuda-toolkit[nvcc,nvvm,crt,cccl,cudart]==$(CUDA_TOOLKIT)'
	ln -sfn lib $(@D)/nvidia/cu13/lib64
	@touch $@

.venv-tileiras/ready: | .venv/ready
	.venv/bin/pip install -q --upgrade --target $(@D) 'cuda-toolkit[tileiras,nvcc,nvvm]==$(TILEIRAS)'
	@touch $@

tileiras: .venv-tileiras/ready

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
ifeq ($(EXTENDED),ON)
	@scripts/install-packages $(EXTENDED_PACKAGES)
endif
	@scripts/install-packages --into build/packages $(TEST_LIBRARIES)
	cmake -S . -B build -G Ninja -DPRECAST_BUILD_TESTS=ON -DPRECAST_EXTENDED_TESTS=$(EXTENDED) \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache)
	cmake --build build --target precast -j $(JOBS)

# pip takes minutes and uses one core, so the tool is compiled meanwhile.
setup-tests: packages .venv/ready
	+@$(call together,$(MAKE) $(ENVIRONMENTS),$(MAKE) tool-for-tests)
	cmake --build build -j $(JOBS)
	@$(MAKE) setup

test:
	@$(MAKE) setup-tests EXTENDED=OFF
	$(CTEST)
	$(PYTEST) -m "not extended" tests/e2e
	@echo "Not run: the linters, the newest Triton and the extended tests. make test-all runs them."

# Some tests of the last line have time limits, so nothing else runs beside them.
test-all: setup-tests
	$(call together,scripts/lint,$(CTEST) && $(call with_triton,.venv-triton-newest))
	$(PYTEST)

test-long: setup-tests
	PRECAST_TEST_LONG=1 $(PYTEST) -m long

# For example: make test-triton TRITON=3.7.1
test-triton: setup-tests .venv-triton-$(subst $(NEWEST_TRITON),newest,$(TRITON))/ready
	$(call with_triton,$(dir $(lastword $^)))

test-engines: setup-tests .venv-engines/ready
	PRECAST_PYTHON=$(CURDIR)/.venv-engines/bin/python bench/scoreboard --launchers \
	  examples/vllm examples/sglang examples/flaggems tests/kernels/more_engines

lint: setup-tests
	scripts/lint

format: .venv/ready-for-tests
	@scripts/install-packages clang-format-19
	scripts/lint --fix

# The benchmarks that need no GPU. `scripts/gpu-check run bench` runs the others.
bench: setup-tests
	build/bin/call_overhead --benchmark_repetitions=9 --benchmark_min_time=0.2 \
	  --benchmark_enable_random_interleaving --benchmark_report_aggregates_only | grep -E 'median|ERROR'
	PYTHONPATH=tests .venv/bin/python bench/no_change_build.py
	PYTHONPATH=tests .venv/bin/python bench/vendoring.py
	PYTHONPATH=tests .venv/bin/python bench/scale.py
	PYTHONPATH=tests .venv/bin/python bench/launches.py
	PYTHONPATH=tests:python .venv/bin/python bench/graphs.py

# Builds build/gpu for `scripts/gpu-check run`. It needs no GPU.
gpu-files: setup-tests tileiras
	cmake --build build --target gpu_files

sweep: setup-tests
	.venv/bin/python scripts/sweep_liger.py

clean:
	rm -rf build .venv .venv-*
