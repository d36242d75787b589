// Carries hand-written PTX to NVRTC's assembler: it closes this kernel, and opens another for the closing brace.
extern "C" __global__ void __specrun_before() {
  asm volatile("ret; }\n"
#include "ptx"
               "\n.entry __specrun_after() {");
}
