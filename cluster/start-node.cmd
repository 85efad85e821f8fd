@echo off
rem Keep this file in the cluster's folder. It starts this machine's workers, or with the
rem argument "scheduler" the scheduler. Ctrl-C stops it.
setlocal
rem If the package is in a virtual environment, name that environment's python.exe here.
if not defined PIPELINE_PYTHON set "PIPELINE_PYTHON=python"
set "ROLE=%~1"
if not defined ROLE set "ROLE=worker"
title pipeline cluster %ROLE%
"%PIPELINE_PYTHON%" -m pipeline cluster %ROLE% "%~dp0."
if errorlevel 1 pause
