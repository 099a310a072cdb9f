# The target gpu_files fills build/gpu with all that the GPU tests and benchmarks need. It needs nvcc,
# tileiras, cargo and Clang, but no GPU. The folder is copied to the GPU's machine, so it is kept small.
#
# Each target here also builds alone, such as gpu_llm. The commands run at every build, and the
# tool's cache makes a second run quick.
set(out "${PROJECT_BINARY_DIR}/gpu")
set(work "${CMAKE_CURRENT_BINARY_DIR}/work")
set(env "${CMAKE_COMMAND}" -E env)
set(precast ${env} "PRECAST_PYTHON=${PRECAST_PYTHON}" $<TARGET_FILE:precast>)
set(precast_without_compilers ${env} PRECAST_PYTHON=/no/python PRECAST_NVCC=/no/nvcc $<TARGET_FILE:precast>)
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # scripts/lint would run clang-tidy on the examples

add_custom_target(gpu_files)

# Adds the target gpu_NAME. The other arguments are those of add_custom_target. These targets run one
# at a time, because the tool already uses every core.
function(gpu_target name)
  add_custom_target(gpu_${name} COMMAND "${CMAKE_COMMAND}" -E make_directory "${out}/bin" ${ARGN}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMENT "Building gpu/${name}" USES_TERMINAL VERBATIM)
  add_dependencies(gpu_${name} precast)
  add_dependencies(gpu_files gpu_${name})
endfunction()

# Sets `copy` to the commands that make `folder` a new copy of a project.
function(commands_to_copy project folder)
  set(copy COMMAND "${CMAKE_COMMAND}" -E rm -rf "${folder}"
    COMMAND "${CMAKE_COMMAND}" -E copy_directory "${project}" "${folder}" PARENT_SCOPE)
endfunction()

# Builds a project into gpu/NAME, and writes the report of `precast inspect` there.
#   LIBRARY      The library's name, if it is not NAME.
#   TARGET       The GPU target, in place of the manifest's.
#   PYTHON       Another interpreter.
#   VENDOR_IN    Vendors a copy of the project in that folder, and builds from there with --locked.
#   SHARED_ONLY  Deletes the static library to save space.
function(gpu_library name project)
  cmake_parse_arguments(PARSE_ARGV 2 arg "SHARED_ONLY" "LIBRARY;TARGET;PYTHON;VENDOR_IN" "")
  if(NOT arg_LIBRARY)
    set(arg_LIBRARY ${name})
  endif()
  if(arg_PYTHON)
    set(precast ${env} "PRECAST_PYTHON=${arg_PYTHON}" $<TARGET_FILE:precast>)
  endif()
  list(TRANSFORM arg_TARGET PREPEND --target=)
  set(archive "${out}/${name}/lib/lib${arg_LIBRARY}.a")
  set(build build --out "${out}/${name}" ${arg_TARGET})

  if(arg_VENDOR_IN)
    commands_to_copy(${project} "${arg_VENDOR_IN}")
    set(project "${arg_VENDOR_IN}")
    set(commands ${copy} COMMAND ${precast} -C "${project}" vendor
      COMMAND ${precast_without_compilers} -C "${project}" ${build} --locked)
  else()
    set(commands COMMAND ${precast} -C "${project}" ${build})
  endif()
  list(APPEND commands
    COMMAND ${precast} -C "${project}" inspect --json ${arg_TARGET} > "${out}/${name}/inspect.json")
  if(arg_SHARED_ONLY)
    gpu_target(${name} ${commands} COMMAND "${CMAKE_COMMAND}" -E rm "${archive}")
  else()
    gpu_target(${name} ${commands} BYPRODUCTS "${archive}")
    set(${name}_archive "${archive}" PARENT_SCOPE)
  endif()
endfunction()

# Builds gpu/bin/NAME from one source file and the library in gpu/FOLDER. Further arguments are linked too.
function(gpu_program name source folder)
  set(target gpu_${name}_program)
  add_executable(${target} EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/${source}")
  target_include_directories(${target} PRIVATE "${out}/${folder}/include")
  target_link_libraries(${target} PRIVATE "${${folder}_archive}" ${ARGN})
  target_compile_options(${target} PRIVATE -O2 -UNDEBUG)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${out}/bin")
  add_dependencies(${target} gpu_${folder})
  add_dependencies(gpu_files ${target})
endfunction()

# The tool, the runtime suite and the fake driver. The last line packs the Python packages that the
# libraries were compiled from, so that the JIT runs the same sources. PyTorch's database of
# operators needs expecttest.
cmake_path(GET triton PARENT_PATH site_packages)
gpu_target(tool
  COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --prefix "${out}" --strip > /dev/null
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${out}/fakes"
  COMMAND "${CMAKE_STRIP}" $<TARGET_FILE:runtime_suite> -o "${out}/bin/runtime_suite"
  COMMAND "${CMAKE_STRIP}" $<TARGET_FILE:fake_cuda> -o "${out}/fakes/libcuda.so.1"
  COMMAND "${CMAKE_STRIP}" $<TARGET_FILE:compile_tasks> -o "${out}/bin/compile_tasks"
  COMMAND tar -czf "${out}/packages.tar.gz" -C "${site_packages}" --exclude=__pycache__
    fla liger_kernel expecttest)
add_dependencies(gpu_tool runtime_suite fake_cuda compile_tasks)

gpu_library(ops examples/starter)
gpu_library(llm examples/llm)
gpu_library(decoder examples/decoder_layer)
gpu_library(transformer examples/transformer TARGET sm_90a)
gpu_library(gdn examples/gated_delta_rule TARGET sm_90a SHARED_ONLY)
gpu_library(delta examples/fla_functions SHARED_ONLY)
gpu_library(liger examples/liger_functions SHARED_ONLY)
gpu_library(bindings examples/bindings LIBRARY ops VENDOR_IN "${work}/bindings")
gpu_library(mixed examples/mixed VENDOR_IN "${out}/mixed-vendored")
gpu_library(mixed-sm80 examples/mixed LIBRARY mixed TARGET compute_80 SHARED_ONLY)
gpu_library(surface tests/kernels/surface SHARED_ONLY)
gpu_library(surface-ptx tests/kernels/surface LIBRARY surface TARGET compute_80 SHARED_ONLY)
gpu_library(surface-newest tests/kernels/surface LIBRARY surface SHARED_ONLY
  PYTHON "${PROJECT_SOURCE_DIR}/.venv-triton-newest/bin/python")
gpu_library(hints tests/kernels/hints TARGET sm_90a SHARED_ONLY)
gpu_library(functions tests/kernels/functions SHARED_ONLY)
gpu_library(more tests/kernels/more_functions SHARED_ONLY)
gpu_library(languages tests/kernels/languages SHARED_ONLY)
gpu_library(outside tests/kernels/fla_tilelang SHARED_ONLY)
gpu_library(linalg examples/helion_cutile)
gpu_library(helion tests/kernels/helion SHARED_ONLY)
gpu_library(cutile tests/kernels/cutile SHARED_ONLY)
gpu_library(text tests/kernels/text_models SHARED_ONLY)
gpu_library(lm examples/chat)
gpu_library(bench bench)
gpu_target(bench-sources COMMAND ${precast} -C bench build --sources-only --out "${out}/bench-sources")

# These programs are linked against the fake driver, and load the real one when they run.
set(driver vendor_headers fake_cuda)
gpu_program(starter examples/starter/main.c ops)
gpu_program(bindings_cpp examples/bindings/main.cpp bindings)
gpu_program(call_llm tests/gpu/call_llm.c llm ${driver})
gpu_program(decoder_layer examples/decoder_layer/main.cpp decoder ${driver})
gpu_program(transformer examples/transformer/main.c transformer ${driver})
gpu_program(mixed examples/mixed/main.c mixed ${driver})
gpu_program(call_mixed tests/gpu/call_mixed.c mixed ${driver})
gpu_program(linalg examples/helion_cutile/main.c linalg ${driver})
gpu_program(chat examples/chat/main.cpp lm ${driver})
set_target_properties(gpu_bindings_cpp_program PROPERTIES CXX_STANDARD 17)

# No test needs these static libraries or the records of these builds, which are larger than the rest.
add_custom_command(TARGET gpu_linalg_program POST_BUILD COMMAND "${CMAKE_COMMAND}" -E rm "${linalg_archive}" VERBATIM)
add_custom_command(TARGET gpu_chat_program POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${lm_archive}" "${out}/lm/python" VERBATIM)
foreach(name linalg helion cutile text lm)
  add_custom_command(TARGET gpu_${name} POST_BUILD COMMAND "${CMAKE_COMMAND}" -E rm -rf "${out}/${name}/.precast" VERBATIM)
endforeach()

# Cargo compiles the vendored tree itself.
gpu_target(bindings_rust
  COMMAND cargo build --quiet --release --offline --manifest-path "${work}/bindings/Cargo.toml"
    --target-dir "${work}/bindings/target"
  COMMAND "${CMAKE_STRIP}" "${work}/bindings/target/release/example" -o "${out}/bin/bindings_rust")
add_dependencies(gpu_bindings_rust gpu_bindings)

# The starter, vendored, and then built with only CMake and compilers in PATH.
function(gpu_vendored_starter toolchain compiler linker)
  set(folder "${work}/${toolchain}")
  set(cmake ${env} "PATH=${folder}/path" CC=${compiler} LDFLAGS=-fuse-ld=${linker} "${CMAKE_COMMAND}")
  commands_to_copy(examples/starter "${folder}")
  gpu_target(vendored_${toolchain} ${copy}
    COMMAND ${precast} -C "${folder}" vendor
    COMMAND ${env} PYTHONPATH=tests "${PRECAST_PYTHON}" -m harness.builder "${folder}/path"
    COMMAND ${cmake} -S "${folder}" -B "${folder}/out" -G Ninja > /dev/null
    COMMAND ${cmake} --build "${folder}/out"
    COMMAND "${CMAKE_COMMAND}" -E copy "${folder}/out/main" "${out}/bin/vendored_${toolchain}")
endfunction()
gpu_vendored_starter(gnu gcc bfd)
gpu_vendored_starter(llvm clang lld)

# Without a GPU, `generate` cannot verify a TileLang solution. It then fails and leaves a draft.
# test_tiles.py checks the library that is built from this tree.
set(tiles "${out}/tilelang_tiles")
commands_to_copy(tests/kernels/tilelang_tiles "${tiles}")
gpu_target(tilelang_tiles ${copy}
  COMMAND "${CMAKE_COMMAND}" -E echo "With no GPU, the next errors about a draft are expected."
  COMMAND ${precast} generate "${tiles}/task.py" -o "${tiles}/solution.py" --tile-backend tilelang
    || "${CMAKE_COMMAND}" -E rename "${tiles}/solution.draft.py" "${tiles}/solution.py"
  COMMAND ${precast} -C "${tiles}" vendor)
