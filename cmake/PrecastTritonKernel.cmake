# add_triton_kernel(<result> <kernel.py> <kernel> <out_base> <signature> <grid> [<warps> [<stages>]])
#
# Runs `precast compile` for each signature between `|` marks, and `precast link` over them all.
# Sets <result> to the sources, and <result>_INCLUDE_DIR and <result>_HEADER.
function(add_triton_kernel result kernel_py kernel_name out_base signature grid)
  cmake_parse_arguments(PARSE_ARGV 6 arg "" "NUM_WARPS;NUM_STAGES" "")
  set(defaults 4 3)
  foreach(option NUM_WARPS NUM_STAGES)
    list(POP_FRONT defaults default)
    if(NOT DEFINED arg_${option})
      list(POP_FRONT arg_UNPARSED_ARGUMENTS arg_${option})
    endif()
    if("${arg_${option}}" STREQUAL "")
      set(arg_${option} ${default})
    endif()
  endforeach()
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "add_triton_kernel does not know what to do with: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  _precast_find_tool()
  _precast_command(precast)
  _precast_language(language C CXX)

  cmake_path(ABSOLUTE_PATH kernel_py NORMALIZE)
  set(out "${CMAKE_CURRENT_BINARY_DIR}/triton_aot/${out_base}")
  list(TRANSFORM PRECAST_TARGETS PREPEND "--target=" OUTPUT_VARIABLE targets)
  file(CONFIGURE OUTPUT "${out}/options" CONTENT "@ARGV@ @targets@ @PRECAST_PYTHON@" @ONLY)

  set(sources "")
  set(headers "")
  string(REPLACE "|" ";" signatures "${signature}")
  foreach(one IN LISTS signatures)
    list(LENGTH headers index)
    set(stem "${out}/${out_base}.${index}")
    string(REGEX REPLACE "[\r\n]" " " one "${one}")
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

  set(${result} "${sources}" PARENT_SCOPE)
  set(${result}_INCLUDE_DIR "${out}" PARENT_SCOPE)
  set(${result}_HEADER "${out}/${out_base}.h" PARENT_SCOPE)
endfunction()
