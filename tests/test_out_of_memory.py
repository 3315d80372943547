"""Under a limit on the address space, a call finishes or raises MemoryError."""

from processes import linux_only, run


@linux_only
def test_no_limit_aborts_the_process():
    script = """
        import warnings
        from scipy import sparse
        warnings.simplefilter("ignore")
        tall, wide = rng.normal(size=(40_000, 3)), rng.normal(size=(12, 20_000))
        text = sparse.random_array((5000, 50_000), density=4e-4, format="csr", rng=0)
        cases = [
            (DecisionTreeRegressor(n_jobs=1), tall), (DecisionTreeRegressor(n_jobs=4), wide),
            (RandomForestRegressor(2, max_depth=3), text), (SVR(max_iter=50, n_jobs=3), tall),
            (SVR(kernel="linear", max_iter=50), text), (KNeighborsRegressor(), tall), (NaiveBayes(), wide),
            (LogisticRegression(l1_ratio=1, max_iter=1), text), (MLPRegressor(4, max_iter=1), tall),
        ]
        def fit_in_child(model, X, megabytes):
            if os.fork() == 0:
                limit_address_space(megabytes)
                try:
                    model.fit(X, np.arange(X.shape[0]) % 2).predict(X[:500])
                except MemoryError:
                    os._exit(12)
                os._exit(0)
            return os.waitstatus_to_exitcode(os.wait()[1])
        for model, X in cases:
            for megabytes in 2, 5, 9, 14, 20, 30, 50, 100, 200, 1000:
                if (exit_code := fit_in_child(model, X, megabytes)) != 12:
                    break
            if exit_code:
                print(model, megabytes, exit_code)
    """
    assert run(script) == ""


@linux_only
def test_a_fit_continues_without_the_threads_that_cannot_start():
    script = """
        X = rng.normal(size=(2000, 5))
        expected = RandomForestRegressor(4, random_state=0, n_jobs=1).fit(X, X[:, 0]).predict(X)
        limit_address_space(60)
        actual = RandomForestRegressor(4, random_state=0, n_jobs=500).fit(X, X[:, 0]).predict(X)
        print(np.array_equal(actual, expected))
    """
    assert run(script) == "True"
