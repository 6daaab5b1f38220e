// Which of the processor's instructions the kernels use. That is settled for the whole process.
#pragma once

namespace convoy::kernels::cpu {

void keep_from_avx512();
void keep_from_avx2();
// Whether those for AVX-512 may use AVX512_BF16, for which Highway has no target.
inline bool may_use_bf16 = false;

// Such as "AVX2".
const char* vector_unit();

}  // namespace convoy::kernels::cpu
