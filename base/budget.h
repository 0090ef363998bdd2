#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace roundel {

// An amount of memory that threads draw on and give back. What is drawn from a part of a larger
// budget counts against that too.
class Budget {
 public:
  // Returns to the budget when it is destroyed. One thread at a time may use it.
  class Share {
   public:
    explicit Share(Budget& budget) : budget_(&budget) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { Force(0); }

    size_t bytes() const { return bytes_; }

    // Changes nothing, and returns false, if the budget has too little left.
    bool Resize(size_t bytes) {
      const size_t before = bytes_;
      Force(bytes);
      if (bytes <= before || budget_->Allows(bytes)) return true;
      Force(before);
      return false;
    }
    // For memory that is held already, so it may overdraw the budget.
    void Force(size_t bytes) {
      if (bytes != bytes_) budget_->Add(bytes - std::exchange(bytes_, bytes));
    }
    void MoveTo(Budget& budget) {
      if (&budget == budget_) return;
      budget.Add(bytes_);
      std::exchange(budget_, &budget)->Add(-bytes_);
    }

   private:
    Budget* budget_;
    size_t bytes_ = 0;
  };

  explicit Budget(size_t limit, Budget* whole = nullptr) : limit_(limit), whole_(whole) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }
  bool exhausted() const { return used_ >= limit_; }

 private:
  // It wraps round to subtract.
  void Add(size_t bytes) {
    used_ += bytes;
    if (whole_ != nullptr) whole_->Add(bytes);
  }
  // A share that is alone may be of any size, or a small budget would refuse it for ever.
  bool Allows(size_t share) const {
    const size_t used = used_;
    return (used <= limit_ || used == share) && (whole_ == nullptr || whole_->Allows(share));
  }

  size_t limit_;
  Budget* whole_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace roundel
