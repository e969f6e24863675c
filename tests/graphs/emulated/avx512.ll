; The AVX-512 intrinsics that clang does not turn into portable operations, as the kernels call
; them: on every lane, and rounding to the nearest.

%floats = type <16 x float>
%ints = type <16 x i32>

define %floats @portable.min.ps.512(%floats %a, %floats %b, i32) {
  %first = fcmp olt %floats %a, %b
  %result = select <16 x i1> %first, %floats %a, %floats %b
  ret %floats %result
}

define %floats @portable.max.ps.512(%floats %a, %floats %b, i32) {
  %first = fcmp ogt %floats %a, %b
  %result = select <16 x i1> %first, %floats %a, %floats %b
  ret %floats %result
}

define %floats @portable.mask.rndscale.ps.512(%floats %x, i32, %floats, i16, i32) {
  %result = call %floats @llvm.roundeven(%floats %x)
  ret %floats %result
}

define %ints @portable.mask.cvttps2dq.512(%floats %x, %ints, i16, i32) {
  %size = call %floats @llvm.fabs(%floats %x)
  %fits = fcmp olt %floats %size, splat (float 2147483648.0)
  %whole = fptosi %floats %x to %ints
  %result = select <16 x i1> %fits, %ints %whole, %ints splat (i32 -2147483648)
  ret %ints %result
}
