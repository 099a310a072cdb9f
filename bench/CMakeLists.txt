if(NOT PRECAST_EXTENDED_TESTS)
  return()
endif()

find_package(benchmark REQUIRED)

# One kernel in three forms: alone, as 64 specialisations, and as 64 variants with a `when` each.
set(kernel "triton = \"kernels.py:mark\"\nsignature = \"out: *i32:any\"\ngrid = \"1\"\n")
set(tags "")
set(variants "")
foreach(tag RANGE 63)
  string(APPEND tags "${tag},")
  string(APPEND variants
    "[[kernel.conditional.variant]]\nwhen = \"n <= 100 * ${tag}\"\nconstants = { TAG = ${tag} }\n")
endforeach()
configure_file(kernels.py choice/kernels.py COPYONLY)
file(CONFIGURE OUTPUT choice/precast.toml CONTENT [=[
[library]
name = "choice"
targets = ["sm_90a"]
[kernel.single]
@kernel@constants = { TAG = 0 }
[kernel.specialised]
@kernel@specialize = [{ TAG = [@tags@] }]
[kernel.conditional]
@kernel@host = "n: i32"
@variants@]=] @ONLY)

add_library(null_driver SHARED null_driver.c)
set_target_properties(null_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

generate_library_sources(bench "${CMAKE_CURRENT_SOURCE_DIR}")
generate_library_sources(choice "${CMAKE_CURRENT_BINARY_DIR}/choice")
add_executable(call_overhead call_overhead.cpp "${bench_source}" "${choice_source}")
add_dependencies(call_overhead bench_sources choice_sources)
target_include_directories(call_overhead SYSTEM PRIVATE "${bench_folder}/include" "${choice_folder}/include")
target_compile_options(call_overhead PRIVATE -O2 "-Wa,-I${bench_folder}/src/bench,-I${choice_folder}/src/choice")
target_link_libraries(call_overhead PRIVATE null_driver vendor_headers precast_warnings benchmark::benchmark)
set_target_properties(call_overhead PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
