EXTRA_DIST += tests/rig/stress.py tests/soak/__main__.py tests/soak/clients.py \
	tests/system/test_secrets.py tests/system/test_workloads.py \
	tests/packages.d/soak.txt tests/workloads/restless.c tests/workloads/secretive.c
