# Copy this to .github/workflows/axiom.yml. docs/guides/ci.md explains each step.
name: Axiom

on: pull_request

permissions:
  contents: read
  security-events: write

env:
  GRAPH: app.axiom.json

jobs:
  axiom:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          # The pull request's merge commit, and its parents.
          fetch-depth: 2
          persist-credentials: false

      - name: Install axiom
        env:
          REPOSITORY: ${{ vars.AXIOM_REPOSITORY }}
          REVISION: ${{ vars.AXIOM_REVISION }}
        run: cargo install --locked --git "$REPOSITORY" --rev "$REVISION" axiom

      - name: Annotate the findings
        run: axiom check --format github

      - name: Write them as SARIF
        if: ${{ !cancelled() }}
        # Findings exit 1, and have failed the step above already.
        run: axiom check --format sarif > "$RUNNER_TEMP/axiom.sarif" || test $? -eq 1

      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: ${{ runner.temp }}/axiom.sarif

      - name: Run the scenarios
        if: ${{ !cancelled() }}
        run: axiom test --format junit > "$RUNNER_TEMP/axiom-junit.xml"

      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: axiom-junit
          path: ${{ runner.temp }}/axiom-junit.xml

      - name: Summarize the change and its risks
        if: ${{ !cancelled() }}
        run: |
          base=HEAD^:$GRAPH
          git cat-file -e "$base" || base=/dev/null
          axiom diff "$base" "$GRAPH" --format markdown >> "$GITHUB_STEP_SUMMARY"

      - name: Try the proposed transaction scripts
        run: |
          git diff -z --name-only --diff-filter=A HEAD^ -- '*.axiom-tx.json' |
            xargs -0 -I {} axiom apply "$GRAPH" ./{} --test .
