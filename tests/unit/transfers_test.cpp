#include "wheels/transfers.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "base/cancellation.h"

namespace willrun {
namespace {

// The Python API cancels a call in this way on Ctrl-C.
TEST(Transfers, EndWhenTheirCallerIsCancelled) {
  CancellationFlag flag = false;
  const CancellationScope scope(&flag);
  std::atomic<size_t> started = 0;
  Transfers transfers(10, "wheels", {});
  const auto endless = [&](size_t /*index*/) {
    if (++started == Transfers::kMostAtOnce) flag = true;
    while (!is_cancelled()) std::this_thread::yield();
    throw Cancelled();
  };
  EXPECT_THROW(transfers.run(endless), Cancelled);
  EXPECT_EQ(started, Transfers::kMostAtOnce);
}

}  // namespace
}  // namespace willrun
