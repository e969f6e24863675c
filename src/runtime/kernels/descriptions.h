#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

// Each kernel's work, with all that depends on shapes worked out. Only the addresses of its
// operands come later, the written ones first. Strides count elements, and no size is 0.

namespace willrun::runtime {

inline constexpr size_t kMostOperands = 8;
inline constexpr size_t kMostAxes = 8;
inline constexpr int64_t kMostLanes = 16;

using Offsets = std::array<int64_t, kMostOperands>;

struct Axis {
  int64_t size = 1;
  Offsets strides{};  // for each operand
};
/// Loops, the outermost first.
using Nest = std::vector<Axis>;

/// Comparisons give 0 or 1, and Where takes them.
enum class Function : uint8_t {
  Same,
  Negate,
  Absolute,
  Root,
  Exp,
  ExpLessOne,
  Log,
  LogOfOnePlus,
  Sin,
  Cos,
  Tanh,
  Erf,
  Relu,
  Sigmoid,
  Silu,
  Gelu,
  GeluTanh,
  Add,
  Subtract,
  Multiply,
  Divide,
  Larger,
  Smaller,
  Less,
  LessOrEqual,
  Equal,
  Unequal,
  MultiplyAdd,
  Where,
};

/// A chain of elementwise functions, run on one block at a time so that what passes between them
/// stays in the cache. Registers are the operands, then the constants, then the temporaries.
struct Map {
  static constexpr int64_t kBlock = 512;
  static constexpr size_t kMostRegisters = 32;
  enum class Access : uint8_t {
    Direct,
    Strided,  // this and the rest go through a block of scratch
    Bools,
    Longs,
    Ints,
  };
  struct Instruction {
    Function function = Function::Same;
    uint8_t result = 0;
    std::array<uint8_t, 3> inputs{};
  };
  Nest outer;
  Axis rows;
  Axis columns;
  int64_t block_rows = 1;
  int64_t block_columns = 1;
  int64_t pitch = kMostLanes;  // between the rows of a block in scratch
  size_t written = 1;
  std::vector<Access> operands;
  std::vector<float> constants;  // each kMostLanes times
  size_t temporaries = 0;
  std::vector<Instruction> instructions;
};

/// To, from; of any dtype.
struct Copy {
  Nest nest;  // strides in bytes
  size_t run_bytes = 0;
};

/// Out, table, indices: whole rows of any dtype.
struct Gather {
  int64_t count = 0;
  int64_t index_stride = 1;
  bool has_long_indices = true;
  int64_t table_rows = 0;
  int64_t table_pitch = 0;  // in bytes
  size_t row_bytes = 0;
};

struct Strides {
  int64_t row = 0;
  int64_t column = 0;
};

/// Out, left, right and perhaps a bias. The rows of out are contiguous.
struct Product {
  enum class Form : uint8_t {
    Dots,    // both run along the depth
    Rows,    // a few rows, each a weighted sum of the right's
    Panels,  // the right is copied, two vectors wide, and the left is read in place
    Packed,  // the same, with the copies made by Pack
    Turned,  // Panels on the transposed product, so that the right is read in place
  };
  Form form = Form::Panels;
  Nest batch;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t out_pitch = 0;
  Strides left;
  Strides right;
  bool has_bias = false;
  Strides bias;                          // its column stride is 0 or 1
  Function activation = Function::Same;  // only with a contiguous out
};

/// Panels, matrix.
struct Pack {
  int64_t depth = 0;
  int64_t columns = 0;
  Strides matrix;
};

/// Out, in, and for a norm its weight and bias if it has them. Rows are contiguous.
struct Normalise {
  enum class Kind : uint8_t { Softmax, LogSoftmax, Layer, RootMeanSquare };
  Kind kind = Kind::Softmax;
  Nest rows;
  int64_t length = 0;
  float epsilon = 0;
  bool has_weight = false;
  bool has_bias = false;
};

/// Out, in. Either `along` or the input's `columns` has a stride of 1.
struct Reduce {
  enum class Kind : uint8_t { Sum, Mean, Norm, Largest, Smallest };
  Kind kind = Kind::Sum;
  Nest outer;
  Axis columns;
  Axis along;
};

/// Out, query, key, value and perhaps a mask, whose rows are contiguous.
struct Attention {
  enum class Mask : uint8_t { None, Causal, Added, Kept };
  Nest heads;
  Product scores;
  Product blend;
  float scale = 1;
  Mask mask = Mask::None;
  int64_t mask_pitch = 0;
};

/// How a window moves along one side of an image.
struct Slide {
  int64_t in = 1;
  int64_t out = 1;
  int64_t window = 1;
  int64_t step = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

/// Out, in, weight and perhaps a bias, all contiguous.
struct Convolution {
  int64_t images = 1;
  int64_t groups = 1;
  int64_t in_channels = 1;  // of a group, as with the next
  int64_t out_channels = 1;
  Slide down;
  Slide across;
  bool has_bias = false;
  std::vector<int64_t> taps;  // each weight's offset in the padded image
};

/// Out, in, both contiguous.
struct Pool {
  bool is_mean = false;  // padding counts as zeros
  int64_t planes = 1;
  Slide down;
  Slide across;
};

using Kernel =
    std::variant<Map, Copy, Gather, Product, Pack, Normalise, Reduce, Attention, Convolution, Pool>;

}  // namespace willrun::runtime
