include("${CMAKE_CURRENT_LIST_DIR}/vendored/precast-triton-aot.cmake")

# Implements add_triton_kernel when nothing is vendored. At build time it runs `precast compile` for
# each signature, and `precast link` over them all. It reads its caller's variables, and sets
# `sources` and `out`.
function(_triton_aot_compile)
  _precast_find_tool()
  _precast_command(precast)
  _precast_language(language C CXX)

  set(out "${CMAKE_CURRENT_BINARY_DIR}/triton_aot/${out_base}")
  list(TRANSFORM PRECAST_TARGETS PREPEND "--target=" OUTPUT_VARIABLE targets)
  file(CONFIGURE OUTPUT "${out}/options" @ONLY CONTENT
    "@kernel_py@ @kernel_name@ @signature@ @grid@ @arg_NUM_WARPS@ @arg_NUM_STAGES@ @targets@ @PRECAST_PYTHON@")

  set(sources "")
  set(headers "")
  foreach(one IN LISTS signatures)
    list(LENGTH headers index)
    set(stem "${out}/${out_base}.${index}")
    add_custom_command(OUTPUT "${stem}.c" "${stem}.h"
      COMMAND ${precast} compile "${kernel_py}" --kernel-name "${kernel_name}"
        --out-name "${out_base}" "--signature=${one}" "--grid=${grid}"
        --num-warps "${arg_NUM_WARPS}" --num-stages "${arg_NUM_STAGES}" ${targets}
        --out-stem "${stem}" --depfile "${stem}.d"
      DEPENDS "${kernel_py}" "${PRECAST_EXECUTABLE}" "${out}/options"
      DEPFILE "${stem}.d"
      COMMENT "Precasting ${out_base}, signature ${index}"
      VERBATIM)
    list(APPEND sources "${stem}.c")
    list(APPEND headers "${stem}.h")
  endforeach()

  add_custom_command(OUTPUT "${out}/${out_base}.c" "${out}/${out_base}.h"
    COMMAND ${precast} link ${headers} --out "${out}/${out_base}"
    DEPENDS ${headers}
    COMMENT "Linking the signatures of ${out_base}"
    VERBATIM)
  list(APPEND sources "${out}/${out_base}.c")
  set_source_files_properties(${sources} PROPERTIES LANGUAGE ${language}
    SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
  set(sources "${sources}" PARENT_SCOPE)
  set(out "${out}" PARENT_SCOPE)
endfunction()
