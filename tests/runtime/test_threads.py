import threading
from concurrent.futures import ThreadPoolExecutor

from diffbayes.runtime.threads import thread_count, thread_map


def test_results_keep_their_order_and_workers_start_no_threads():
    assert thread_map(lambda item: (item, thread_count(8)), range(9), 3) == [(item, 1) for item in range(9)]
    assert thread_count(8) == 8


def test_a_callers_worker_takes_one_core(monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(thread_count).result() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count() == 1


def test_no_thread_outlives_the_call():
    workers = thread_map(lambda _: threading.current_thread(), range(4), 2)
    assert not any(worker.is_alive() for worker in workers)
