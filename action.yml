# docs/ci.md is the manual. Inputs reach the shell only as variables, so none can become code.
name: willrun
description: Check that wheels, lock files and container images will run on the GPUs that you name

inputs:
  path:
    description: What to check, one on each line. A line may be a pattern, such as dist/*.whl
    default: .
  machines:
    description: What --on takes, one on each line or with commas. By default, those of [tool.willrun]
    default: ""
  download:
    description: Whether to fetch the wheels of a lock file (true or false)
    default: "false"
  args:
    description: Further arguments of willrun check, separated by spaces or line ends
    default: ""
  working-directory:
    description: Where the paths start, and where the search for pyproject.toml does
    default: .
  install:
    description: A wheel of willrun, its URL, or a requirement. By default, this Action's own source is compiled
    default: ""

runs:
  using: composite
  steps:
    - name: Install willrun
      id: install
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SOURCE: ${{ inputs.install || github.action_path }}
      run: |
        # A job that uses the Action twice installs it once.
        venv=$RUNNER_TEMP/willrun-$(cksum <<<"$SOURCE" | cut -d ' ' -f 1)
        scripts=$venv/bin python=python3
        if [[ $RUNNER_OS == Windows ]]; then scripts=$venv/Scripts python=python; fi
        if [[ ! -e $venv/complete ]]; then
          "$python" -m venv "$venv"
          "$scripts/python" -m pip install --quiet --disable-pip-version-check -- "$SOURCE"
          touch "$venv/complete"
        fi
        echo "program=$scripts/willrun" >>"$GITHUB_OUTPUT"

    - name: Check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PROGRAM: ${{ steps.install.outputs.program }}
        PATTERNS: ${{ inputs.path }}
        MACHINES: ${{ inputs.machines }}
        DOWNLOAD: ${{ inputs.download }}
        ARGS: ${{ inputs.args }}
      run: |
        refuse() { echo "::error title=willrun::$1" && exit 2; }
        read -r -d '' -a flags <<<"$ARGS" || true
        case $DOWNLOAD in
          true) flags+=(--download) ;;
          false) ;;
          *) refuse 'The input "download" must be true or false' ;;
        esac
        while read -r line; do
          if [[ -n $line ]]; then flags+=("--on=$line"); fi
        done <<<"$MACHINES"
        paths=()
        while read -r line; do
          if [[ -z $line ]]; then continue; fi
          # What matches no file goes on as it is: it may be a URL, and otherwise willrun reports it.
          if [[ -e $line ]] || ! matches=$(compgen -G "$line" | sort); then matches=$line; fi
          while IFS= read -r match; do paths+=("$match"); done <<<"$matches"
        done <<<"$PATTERNS"
        if ((${#paths[@]} == 0)); then refuse 'The input "path" is empty'; fi
        "$PROGRAM" check "${flags[@]}" -- "${paths[@]}"
