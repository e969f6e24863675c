#include "io/forward_source.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/cancellation.h"

namespace willrun {
namespace {

class ReadAhead {
 public:
  explicit ReadAhead(ForwardSource::NextBlock read)
      : read_(std::move(read)), thread_([this] { fill(); }) {}
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ReadAhead(ReadAhead&&) = delete;
  ReadAhead& operator=(ReadAhead&&) = delete;

  ~ReadAhead() {
    {
      const std::scoped_lock lock(mutex_);
      is_stopped_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }

  void next(std::string& block) {
    constexpr std::chrono::milliseconds kLongestWait(50);
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, kLongestWait, [&] { return !filled_.empty() || failure_; }))
      throw_if_cancelled();
    if (filled_.empty()) std::rethrow_exception(failure_);
    spare_.push_back(std::exchange(block, std::move(filled_.front())));
    filled_.pop_front();
    changed_.notify_all();
  }

 private:
  /// Enough to go on while a library is being summarised.
  static constexpr size_t kMostBlocks = 32;

  void fill() {
    const CancellationScope scope(&is_stopped_);
    std::unique_lock lock(mutex_);
    for (bool has_more = true; has_more;) {
      changed_.wait(lock, [&] { return is_stopped_ || filled_.size() < kMostBlocks; });
      if (is_stopped_) return;
      std::string block;
      if (!spare_.empty()) {
        block = std::move(spare_.back());
        spare_.pop_back();
      }
      lock.unlock();
      std::exception_ptr failure;
      try {
        read_(block);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      failure_ = failure;
      has_more = !failure && !block.empty();
      if (!failure) filled_.push_back(std::move(block));
      changed_.notify_all();
    }
  }

  ForwardSource::NextBlock read_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> filled_;
  std::vector<std::string> spare_;
  std::exception_ptr failure_;
  CancellationFlag is_stopped_ = false;
  std::thread thread_;  // last, since it uses the others
};

}  // namespace

bool ForwardSource::take_next(std::string& block) {
  if (has_ended_) {
    block.clear();
  } else {
    next_(block);
  }
  has_ended_ = block.empty();
  budget()->spend(block.size());
  return !has_ended_;
}

uint64_t ForwardSource::size() {
  fetch(kUnlimited, 1, 1);
  return start_;
}

std::string_view ForwardSource::fetch(uint64_t offset, size_t least, size_t /*useful*/) {
  if (offset < start_) throw Error("it can be read only once, from front to back");
  while (offset - start_ >= buffer_.size()) {
    start_ += buffer_.size();
    if (!take_next(buffer_)) return {};
  }
  if (buffer_.size() - (offset - start_) < least) {
    buffer_.erase(0, offset - start_);
    start_ = offset;
    while (buffer_.size() < least && take_next(spare_)) buffer_ += spare_;
  }
  return std::string_view(buffer_).substr(offset - start_);
}

ForwardSource::NextBlock blocks_of(ReadSome read) {
  return [read = std::move(read)](std::string& block) {
    constexpr size_t kBlockSize = 512U << 10U;
    block.resize(kBlockSize);
    block.resize(read(block));
  };
}

ForwardSource::NextBlock read_ahead(ReadSome read) {
  return [reader = std::make_shared<ReadAhead>(blocks_of(std::move(read)))](std::string& block) {
    reader->next(block);
  };
}

}  // namespace willrun
