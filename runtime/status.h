// What a call returns. The generated header repeats these under the library's own prefix.
#pragma once

enum {
  RT_OK = 0,
  RT_LAST_DRIVER_STATUS = 999,
  RT_NO_DRIVER = 1000,
  RT_NO_CODE = 1001,
  RT_NO_VARIANT = 1002,
  RT_INVALID_ARGUMENT = 1003,
  RT_DISABLED = 1004,
  RT_BAD_WEIGHTS = 1005,
};
