# FLAKEBOOK_GIT is the git URL of flakebook, then @ and a commit
pip install "git+${FLAKEBOOK_GIT:?}#subdirectory=src/pytest_flakebook"
