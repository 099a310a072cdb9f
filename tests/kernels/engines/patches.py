import triton

triton.next_power_of_2 = lambda n: 1 << (n - 1).bit_length()
triton.cdiv = lambda a, b: (a + b - 1) // b
