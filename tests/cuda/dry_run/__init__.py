"""Real CuPy with no GPU, which shows what memory and which devices it would use.

`driver.install` changes CuPy for the rest of a process, so the checks have a process of their
own: `python -m tests.cuda.dry_run`.
"""
