pip install SITE-URL/wheels/pytest_flakebook-0.1.0-py3-none-any.whl
