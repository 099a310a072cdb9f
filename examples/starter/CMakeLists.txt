cmake_minimum_required(VERSION 3.20)
project(starter C)

find_package(Precast REQUIRED)
precast_add_library(ops MANIFEST precast.toml)

add_executable(main main.c)
target_link_libraries(main PRIVATE ops ${CMAKE_DL_LIBS})
