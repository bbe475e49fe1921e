# Jupyter kernels behind the HTTP interface that E2B's code interpreter SDKs call, on port 49999.
FROM base
USER root
COPY install.sh requirements.txt /opt/code-interpreter/
RUN sh /opt/code-interpreter/install.sh
COPY code_interpreter/*.py code_interpreter/*.js /opt/code-interpreter/code_interpreter/
USER user
