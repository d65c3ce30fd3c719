# Does each task of PLAN.md in a pod of its own. See "Past one machine" in ../batches.md.
#
# Set `completions` to the number that this prints:
#   hi-codex batch PLAN.md --dry-run --json | jq '[.tasks[] | select(.dependsOn == [])] | length'
#
# `backoffLimitPerIndex` is stable from Kubernetes 1.33. Codex's sandbox needs user namespaces, which
# some clusters do not allow. There the pod has to serve as the sandbox: use `-s danger-full-access`,
# and put nothing in the pod that the agent must not have. If a task changed nothing, there is
# nothing to bundle, and its pod fails at that step.
apiVersion: batch/v1
kind: Job
metadata:
  name: overnight-plan
spec:
  completionMode: Indexed
  completions: 12
  parallelism: 4
  backoffLimitPerIndex: 0  # a task that fails is not repeated, and the others go on
  template:
    spec:
      restartPolicy: Never
      shareProcessNamespace: true  # which gives the pod an init
      containers:
        - name: task
          image: registry.example.com/shop-agent:1  # hi-codex, Codex, git, jq and your toolchain
          workingDir: /tmp
          env:
            - {name: REPOSITORY, value: "https://git.example.com/shop.git"}
            - {name: COMMIT, value: "0123abc"}  # so that every pod reads the same plan
            - {name: BUNDLES, value: /bundles}
            - name: CODEX_API_KEY
              valueFrom: {secretKeyRef: {name: codex, key: api-key}}
          command:
            - bash
            - -euo
            - pipefail
            - -c
            - |
              git clone "$REPOSITORY" project
              cd project
              git checkout -B plan "$COMMIT"
              task=$(hi-codex batch PLAN.md --config ci/codex-agent.json --dry-run --json |
                jq -er "[.tasks[] | select(.dependsOn == [])][$JOB_COMPLETION_INDEX].id")
              hi-codex batch PLAN.md --config ci/codex-agent.json --yes --only "$task"
              git bundle create "$BUNDLES/$task.bundle" --branches='hi-codex/batch-*' ^HEAD
          volumeMounts:
            - {name: bundles, mountPath: /bundles}
      volumes:
        - name: bundles
          persistentVolumeClaim: {claimName: bundles}  # ReadWriteMany
