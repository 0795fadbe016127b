{{- /*
The CRDs belong to the cluster, and to no one release. So the chart creates those that are absent, and changes none.

They are not in crds/, which Helm 4 applies at every install, over newer ones too. They are hooks, which are no
part of a release, so that no upgrade, rollback or uninstall touches them. Without a delete policy, a tool that
runs Helm's hooks would delete them before it creates them.
*/ -}}
{{- range $path, $_ := .Files.Glob "files/crds/*" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if not ($.Capabilities.APIVersions.Has (printf "watchbill.dev/v1/%s" $crd.spec.names.kind)) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "hook-failed") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
