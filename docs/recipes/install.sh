pip install SITE-URL/wheels/flakebook-0.1.0-py3-none-any.whl
