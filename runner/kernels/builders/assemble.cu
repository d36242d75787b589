// Passes hand-written PTX to the assembler inside NVRTC. The inline assembly ends this kernel, inserts the
// PTX at module level, and starts a second kernel to match the closing brace that the compiler will write.
extern "C" __global__ void __specrun_before() {
  asm volatile("ret; }\n"
#include "ptx"
               "\n.entry __specrun_after() {");
}
