import base64
import subprocess
import tempfile
from pathlib import Path

import toy
import triton
from precast.languages.toy.messages import Compile

from precast.base import sources
from precast.base.failures import Failure
from precast.messages.common import Image

PTX = """
.version 8.0
.target {target}
.address_size 64
.visible .entry toy(.param .u64 x, .param .u64 y, .param .f32 value, .param .u32 n) {{
  .reg .pred done;
  .reg .u32 block, thread, i, count;
  .reg .u64 from, to;
  .reg .f32 a, b;
  mov.u32 block, %ctaid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 i, block, 128, thread;
  ld.param.u32 count, [n];
  setp.ge.u32 done, i, count;
  @done ret;
  ld.param.u64 from, [x];
  ld.param.u64 to, [y];
  ld.param.f32 b, [value];
  mad.wide.u32 from, i, 4, from;
  mad.wide.u32 to, i, 4, to;
  ld.f32 a, [from];
  {operation}.f32 a, a, b;
  st.f32 [to], a;
  ret;
}}
"""


def compile_kernel(request: Compile) -> Image:
    operation = request.operation or sources.resolve(request.source).operation
    if operation not in toy.OPERATIONS:
        raise Failure("kernel", f"the toy language has no `{operation}`")
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = Path(folder, "toy.ptx"), Path(folder, "toy.cubin")
        ptx.write_text(PTX.format(target=request.target.name, operation=operation))
        ptxas = triton.knobs.nvidia.ptxas.path
        subprocess.run([ptxas, f"-arch={request.target.name}", ptx, "-o", cubin], check=True)
        return Image(base64.b64encode(cubin.read_bytes()).decode(), "", ["toy 1.0"])
