// Unlike the jobs of `run_in_parallel`, these mostly wait, and for minutes. So their number does
// not depend on the cores, and one that fails does not let the others finish. The caller's thread
// only watches: it reports the progress, and passes its own cancellation on.

#include "wheels/transfers.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/cancellation.h"

namespace willrun {

Transfers::Transfers(size_t count, std::string name, Progress progress)
    : transfers_(count), name_(std::move(name)), progress_(std::move(progress)) {}

void Transfers::run(const std::function<void(size_t index)>& job) {
  constexpr std::chrono::milliseconds kInterval(50);
  std::vector<size_t> order;
  for (size_t index = 0; index < transfers_.size(); ++index) {
    if (!transfers_[index].is_finished) order.push_back(index);
  }
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t index) { return transfers_[index].size.load(); });

  std::atomic<size_t> next = 0;
  CancellationFlag is_stopped = false;
  std::exception_ptr failure;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      if (!is_stopped.exchange(true)) failure = std::current_exception();
    }
  };
  const auto take_jobs = [&] {
    for (size_t at = next++; at < order.size() && !is_stopped; at = next++) job(order[at]);
  };

  std::mutex mutex;
  std::condition_variable changed;
  size_t ended = 0;
  std::vector<std::thread> workers;
  while (workers.size() < std::min(order.size(), kMostAtOnce)) {
    try {
      workers.emplace_back([&] {
        const CancellationScope scope(&is_stopped);
        attempt(take_jobs);
        const std::scoped_lock lock(mutex);
        ++ended;
        changed.notify_one();
      });
    } catch (const std::system_error&) {
      break;  // a limit on threads only makes the work slower
    }
  }
  if (workers.empty()) attempt(take_jobs);

  attempt([&] {
    std::unique_lock lock(mutex);
    while (!changed.wait_for(lock, kInterval, [&] { return ended == workers.size(); })) {
      throw_if_cancelled();
      report();
    }
  });
  for (std::thread& worker : workers) worker.join();
  if (failure) std::rethrow_exception(failure);
}

void Transfers::report() const {
  uint64_t done = 0;
  uint64_t total = 0;
  for (const Transfer& transfer : transfers_) {
    const uint64_t size = transfer.size;
    total += size;
    done += transfer.is_finished ? size : std::min(transfer.read.load(), size);
  }
  if (progress_) progress_(name_, done, total);
}

}  // namespace willrun
