"""An HTTP server (`server`) in front of Jupyter kernels (`python_kernel` and `bash_kernel`), one for each context."""
