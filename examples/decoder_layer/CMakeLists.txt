cmake_minimum_required(VERSION 3.20)
project(DecoderLayer CXX)

find_package(Precast REQUIRED)
find_package(CUDAToolkit REQUIRED)
precast_add_library(decoder MANIFEST precast.toml)

add_executable(main main.cpp)
target_compile_features(main PRIVATE cxx_std_17)
target_link_libraries(main PRIVATE decoder CUDA::cuda_driver)
