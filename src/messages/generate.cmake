# Generates the C++ side of each message from its definition in Python, into OUT_FOLDER/messages.
function(generate_messages python_folder out_folder)
  find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
  file(GLOB definitions CONFIGURE_DEPENDS
    "${python_folder}/precast/messages/*.py" "${python_folder}/precast/languages/*/messages.py")
  set(generator "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../scripts/generate_messages.py")
  execute_process(COMMAND "${Python3_EXECUTABLE}" "${generator}" "${python_folder}" "${out_folder}/messages"
    COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${definitions} "${generator}")
endfunction()
