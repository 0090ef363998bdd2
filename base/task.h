// Coroutines for logic that waits. They run on one loop and are never shared between threads.
//
// g++ 12 miscompiles some temporaries inside a co_await expression: aggregates in braces, lambdas
// and the branches of ?: are destroyed twice. Name such a value first and move it in.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/loop.h"

namespace roundel {

namespace task_detail {

template <typename T>
struct Result {
  void return_value(T&& result) { value.emplace(std::move(result)); }
  void return_value(const T& result) { value.emplace(result); }
  T Take() { return *std::move(value); }
  std::optional<T> value;
};

template <>
struct Result<void> {
  void return_void() {}
  void Take() {}
};

}  // namespace task_detail

// A coroutine that starts when it is awaited. Destroying it abandons it wherever it waits.
template <typename T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : task_detail::Result<T> {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> done) noexcept {
        return done.promise().caller;
      }
    };

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { std::terminate(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    bool started = false;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  // Runs the task until it first waits, ahead of being awaited.
  void Start() {
    if (!std::exchange(handle_.promise().started, true)) handle_.resume();
  }

  auto operator co_await() { return Awaiter{*this}; }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  struct Awaiter {
    bool await_ready() {
      task.Start();
      return task.handle_.done();
    }
    void await_suspend(std::coroutine_handle<> caller) { task.handle_.promise().caller = caller; }
    T await_resume() { return task.handle_.promise().Take(); }

    Task& task;
  };

  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// Runs tasks that nobody awaits. Those unfinished when it is destroyed are abandoned, which is
// safe only if nothing will resume them: in practice, once their loop has stopped.
class TaskScope {
 public:
  TaskScope() = default;
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  ~TaskScope() {
    for (void* frame : running_) std::coroutine_handle<>::from_address(frame).destroy();
  }

  // Runs `task` until it first waits.
  void Spawn(Task<> task) { Run(std::move(task)); }
  size_t running() const { return running_.size(); }

 private:
  struct Detached {
    struct promise_type {
      promise_type(TaskScope& owner, Task<>& /*task*/) : scope(owner) {}

      void* frame() { return std::coroutine_handle<promise_type>::from_promise(*this).address(); }
      Detached get_return_object() {
        scope.running_.insert(frame());
        return {};
      }
      void return_void() { scope.running_.erase(frame()); }
      std::suspend_never initial_suspend() { return {}; }
      std::suspend_never final_suspend() noexcept { return {}; }
      void unhandled_exception() { std::terminate(); }

      TaskScope& scope;
    };
  };

  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): the promise receives `this`.
  Detached Run(Task<> task) { co_await task; }

  absl::flat_hash_set<void*> running_;
};

// `co_await Sleep(loop, delay)`.
class Sleep : public std::suspend_always {
 public:
  Sleep(Loop& loop, Duration delay) : loop_(loop), delay_(delay) {}

  void await_suspend(std::coroutine_handle<> sleeper) {
    loop_.After(delay_, [sleeper] { sleeper.resume(); });
  }

 private:
  Loop& loop_;
  Duration delay_;
};

// `co_await RunOn(other, own, work)` has another loop call `work`, and then resumes on `own`.
template <typename Work>
class RunOn : public std::suspend_always {
 public:
  RunOn(Loop& other, Loop& own, Work& work) : other_(other), own_(own), work_(work) {}

  void await_suspend(std::coroutine_handle<> waiter) {
    other_.Post([&own = own_, &work = work_, waiter] {
      work();
      own.Post([waiter] { waiter.resume(); });
    });
  }

 private:
  Loop& other_;
  Loop& own_;
  Work& work_;
};

// A value that one coroutine waits for and a callback supplies, in either order.
template <typename T>
class Eventual {
 public:
  // Resumes the waiter, if there is one, before it returns. Call it once.
  void Set(T value) {
    value_.emplace(std::move(value));
    if (waiter_) waiter_.resume();
  }

  auto operator co_await() { return Awaiter{*this}; }

 private:
  struct Awaiter {
    bool await_ready() const { return eventual.value_.has_value(); }
    void await_suspend(std::coroutine_handle<> waiter) { eventual.waiter_ = waiter; }
    T await_resume() { return *std::move(eventual.value_); }

    Eventual& eventual;
  };

  std::optional<T> value_;
  std::coroutine_handle<> waiter_;
};

// For a function that returns a task and already has its result.
template <typename T>
Task<T> Finished(T result) {
  co_return std::move(result);
}

// Runs the tasks side by side and yields their results in order.
template <typename T>
Task<std::vector<T>> WhenAll(std::vector<Task<T>> tasks) {
  for (Task<T>& task : tasks) task.Start();
  std::vector<T> results;
  results.reserve(tasks.size());
  for (Task<T>& task : tasks) results.push_back(co_await task);
  co_return results;
}

}  // namespace roundel
