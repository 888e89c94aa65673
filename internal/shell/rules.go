package shell

// rules says which subcommands are external. The first line that fits a command decides, and with none hostedClients does.
// A line is the programs, then the operands that must come first, each written as matchChoice reads it, then any of:
//
//	.verb  no further operand, which implies this verb
//	...    any operands, before the next one given
//	?-f    the flag must be present
//	!      the command is not external
//	+N     up to N more operands belong in the target
//	-f     so does this flag, with its value
//	>      the last operand belongs in the target, and the command is external only if that is a URL
//	@      the command pushes container images
//
//nolint:misspell // Programs have their own spelling.
const rules = `git send-email --to
git svn dcommit
git lfs,subtree push
git p4 submit
git imap-send,review
git flow * publish
git annex sync,push
git lfs lock,unlock +1
hub pull-request
gt,spr,git-town,ghstack submit,ss,land,merge,ship,propose
arc diff,land
p4,fossil submit,push
sl push
sl pr submit
dvc,buf,ollama,cachix,wasmer,wkg,conan,attic push,upload,publish
hg,jj,bzr ... push
svn commit/ci,import
gh,glab auth,config,alias,extension,completion,search,browse,status,attestation,help !
gh,glab * list,ls,view,status,diff,checks,checkout,co,clone,download,watch,get,check,verify,verify-asset,set-default,logs,trace,lint,artifact,export,search,ports,contributors,issues,approvers,*-list !
gh copilot,dash,version,licenses !
gh,glab repo deploy-key,autolink,gitignore,license list,view !
gh,glab pr,mr,issue create/new --repo/-R
gh,glab gist create/new
gh,glab * * +1 --repo/-R
npm/pnpm/yarn/bun publish --workspace/-w/--filter
yarn npm publish
yarn ... npm publish
yarn npm tag add,remove +2
npm/pnpm/yarn token,org,hook create,revoke,set,add,rm
npm/pnpm/yarn unpublish,deprecate,undeprecate,star,unstar +1
npm/pnpm/yarn dist-tag,owner,access,team add,rm/remove,set,grant,revoke +2
lerna,changeset,jsr,deno,vsce,ovsx,poetry,uv,flit,hatch,pdm,maturin publish
rye,rush,melos,moon,wasm-pack,elm,spago,gleam,pixi,pkg-pr-new,snapcraft,charmcraft,tfx,swift,expo,electron-forge,beachball publish,upload,release
lerna version ?--no-push !
lerna version
nx release ?--skip-publish !
nx release publish
nx release .publish
deno deploy
semantic-release ?--print/--print-tag/--no-push !
semantic-release generate-config,changelog !
release-it ?--release-version/--changelog/-d !
np ?--preview !
semantic-release,release-it,np,gh-pages
release-please release-pr,github-release
release-plz release,release-pr
auto shipit,release,canary
jreleaser release,full-release,deploy,publish,announce,upload
ghr,codecov,codecovcli,coveralls,chromatic,sonar-scanner,surge,dput
ghp-import ?-p/--push
electron-builder ... ?--publish/-p
web-ext sign
chrome-webstore-upload,chrome-webstore-upload-cli,butler,lhci,crowdin,tx,lokalise2,phrase ... upload,publish,push
mike deploy,delete,set-default ?--push/-p
docusaurus,hexo,hugo,quarto,rsconnect deploy,publish
setup.py ... upload,register
cabal,stack,luarocks,devpi,choco,cpan-upload,opam,ansible-galaxy,wingetcreate ... upload,push,publish,submit
rebar3 hex publish,retire
swift package-registry publish
cargo release ?--execute/-x
cargo workspaces,ws publish
cargo owner ?--add/--remove/-a/-r
cargo lambda,shuttle deploy
gem owner ?--add/--remove/-a/-r
pod repo push
pod trunk delete,deprecate
mix hex.retire
sbt,mill,lein ... sonatypeRelease,sonatypeBundleRelease,ci-release,*publish,*publishSigned
altool ?--upload-app/--upload-package/--notarize-app
notarytool submit
cargo publish,yank --package/-p
twine upload --repository/-r --repository-url
gem push,yank
dotnet nuget push,delete
nuget push
pod trunk push
mix hex.publish
dart/flutter pub publish
mvn/mvnw ... deploy,release:perform
mvn/mvnw ... deploy:*,*:deploy,site-deploy,release:prepare,jib:build,docker:push,*:publish,nexus-staging:release,sonar:sonar
gradle/gradlew ?-m !
gradle/gradlew help,tasks !
gradle/gradlew ... publish*ToMavenLocal,*:publish*ToMavenLocal !
gradle/gradlew ... publish*,*:publish*
gradle/gradlew ... upload*,*:upload*,*Upload*,deploy*,*:deploy*,*Deploy,*Publish,release,jib,*:jib,dockerPush*,closeAndRelease*,promote*,sonar
goreleaser ?--snapshot !
goreleaser release
goreleaser .release
mkdocs gh-deploy
hf/huggingface-cli upload +1
docker/podman/buildah/nerdctl push @ +1
docker/podman/nerdctl image,manifest push @ +1
docker/podman/nerdctl ... build,bake ?--push @
docker/podman compose push
docker buildx imagetools create --tag/-t
pack build ?--publish +1
docker trust sign,revoke +1
earthly ?--push
nix copy ?--to --to
brew bump-formula-pr,bump-cask-pr +1
sbatch,qsub,bsub,scancel,qdel *
ko ?--local/-L !
ko build
docker-compose push
docker stack,service deploy,create,update,scale,rm,rollback +1
skopeo copy docker:* dir:*,oci:*,oci-archive:*,docker-archive:*,docker-daemon:*,containers-storage:* !
crane,oras,skopeo,cosign,ko push,copy/cp,delete,tag,sign,publish,apply +2
crane,oras,skopeo,cosign,notation sync,attest,attach,mutate,append,sign +1
kubectl/oc ?--local !
kubectl/oc rollout status,history !
kubectl argo rollouts promote,abort,retry,undo,restart,set,pause +1
oc new-app,new-project,start-build,tag,import-image,rsh +1
kubectl/oc apply view-last-applied !
kubectl/oc create secret +2 --namespace/-n --context
kubectl/oc rollout,set,certificate * +2 --namespace/-n --context
kubectl/oc exec,run,debug +1 --namespace/-n --context
kubectl/oc apply,create,delete,replace,patch,edit,scale,autoscale,expose,label,annotate,taint,drain,cordon,uncordon +2 --namespace/-n --context --filename/-f --kustomize/-k --selector/-l
helm upgrade/install,uninstall/delete/del,rollback,push +1 --namespace/-n --kube-context
helm cm-push,test +1
helm s3,gcs,secrets push,upgrade,install
helmfile apply/sync,destroy --environment/-e
argocd app sync,create,delete,rollback,set +1
flux bootstrap,reconcile,suspend,resume,delete +2
eksctl create,delete,upgrade,scale +1 --name
skaffold run,deploy,delete
terraform/tofu/terragrunt apply,destroy,import,taint,untaint,force-unlock -chdir -destroy
terraform/tofu/terragrunt state rm,mv,push -chdir
terragrunt run-all,run apply,destroy
terragrunt apply-all,destroy-all
terragrunt stack run apply,destroy
terraform/tofu/terragrunt workspace delete +1
terraform/tofu/terragrunt state replace-provider
terraform/tofu/terragrunt refresh
terraform/tofu/terragrunt init ?-migrate-state/-force-copy
pulumi stack init +1
pulumi refresh
flux create ?--export !
flux create,install,uninstall,push +2
serverless/sls deploy list !
cdk ?--show-template !
sam build,local,init,validate !
pulumi up/update,destroy,import --stack/-s
cdk,cdktf,sam,serverless/sls,sst,copilot,eb,kamal,amplify deploy,destroy,remove,delete,bootstrap,publish,rollback +1 --stage
cap * deploy,deploy:*
packer build
fab,dep,mina,shipit,pyinfra ?-l/--list/--dry !
fab,dep,mina,shipit,pyinfra list,init,tree,test,build,lint,ensure !
fab,dep,mina,shipit,pyinfra *
salt * test.*,grains.*,pillar.*,status.*,sys.* !
salt * *
knife,bolt ... upload,create,delete,bootstrap,run,apply,ssh
pssh,parallel-ssh,pdsh,clush,ssh-copy-id,nsupdate,ldapadd,ldapmodify,ldapdelete
nixos-rebuild switch,boot,test ?--target-host
colmena apply
octodns-sync ?--doit
certbot certonly,renew,revoke,run
nomad ... run,stop +1
ansible-playbook,ansible ?--check/-C/--syntax-check/--list-hosts/--list-tasks/--list-tags !
ansible-playbook * --inventory/-i --limit/-l
ansible * ?-a/--args/-m/--module-name
vault kv put,patch,delete,destroy +1
vault write,delete +1
consul kv put,delete +1
aws configure,sso,sts,help,history !
aws ... help !
aws * describe*,get*,list*,head-*,batch-get-*,search*,lookup-*,filter-*,validate-*,simulate-*,select-*,ls,presign,wait,tail,scan,query,start-query,update-kubeconfig !
aws * check-*,estimate-*,generate-presigned-*,generate-db-auth-token,generate-data-key*,generate-random,decode-*,detect-*,test-*,preview-*,view-*,download-*,decrypt,encrypt,verify,sign,login,start-live-tail,transact-get-items,translate-text,count-*,receive-message !
aws s3 cp/sync >
aws s3 mv +2
aws s3 * +1
aws * * --*-name --*-id --*-ids --*-arn --*-url --*-identifier --name --bucket --cluster --service --to --phone-number
gsutil cp/rsync >
gsutil rm,mv,mb,rb,setmeta +2
gsutil acl,iam,cors,lifecycle set,ch +2
s3cmd put/sync >
s3cmd del/rm +1
azcopy copy/cp/sync >
gcloud auth,config,components,help,topic !
gcloud storage cp/rsync >
gcloud ... list,describe,read,tail,ls,get-*,list-*,print-*,cat,du,access,sign-url,emulators,configure-docker !
gcloud info,version,init !
gcloud sql,firestore,datastore export
gcloud ... create,delete,deploy,update,update-*,patch,submit,start,stop,reset,restart,resize,add,add-*,remove-*,set-*,enable,disable,publish,import,execute,call,clone,restore,promote,ssh,rm,mv +1 --project
az account management-group,lock,subscription create,delete,update,add,remove,cancel
az account,config,extension,bicep !
az ... list,show,what-if,validate,login,get-credentials,install-cli !
az ... create,delete,deploy,update,up,set,add,remove,start,stop,restart,deallocate,scale,swap,upload,upload-batch,import,invoke,purge,config-zip,build --name/-n --resource-group/-g
doctl,hcloud,linode-cli,scw,openstack ... create,delete,update,reboot,create-deployment +1
bq load,rm,mk,cp,update,insert +1
vercel/vc deploy --prod
vercel/vc promote,rollback,redeploy,remove/rm +1
vercel/vc env,domains,alias,dns add,rm,set +1
vercel/vc .deploy --prod
vercel/vc alias ls,list !
vercel/vc alias * +1
vercel/vc git connect,disconnect
netlify/ntl deploy --prod --site
netlify/ntl env:set,env:unset,sites:create,sites:delete +1
fly/flyctl deploy,launch --app/-a
fly/flyctl secrets,scale,apps,machine,volumes set,unset,import,count,vm,memory,create,destroy,restart,stop --app/-a
heroku run,restart,rollback,*:set,*:unset,*:create,*:destroy,*:add,*:remove,*:scale,*:restart,*:push,*:release,*:reset,*:promote,maintenance:* --app/-a
wrangler ?--local !
wrangler deploy/publish,delete,rollback --env/-e
wrangler d1 migrations list,create !
wrangler d1 export,info !
wrangler d1 ?--remote +2
wrangler d1 execute,migrations !
wrangler ... deploy,put,delete,create +1 --env/-e
firebase deploy,*:deploy,*:delete,*:set --project/-P
railway up,redeploy,down
railway variables ?--set
supabase ?--local !
supabase db reset ?--linked/--db-url
supabase migration up ?--linked/--db-url
supabase db,functions,secrets push,deploy,delete,set
eas ?--local !
eas submit,update,build
fastlane ... deliver,pilot,supply,release,beta,deploy
fastlane ... upload*,*_upload,deploy_*,release_*,*_release,*_beta,publish*,distribute*,promote*,submit*,testflight,appstore,playstore,production,internal,alpha,produce,firebase*
prisma migrate deploy,reset
prisma db push,execute
flyway,liquibase,dbmate,goose,alembic ... migrate,clean,update,rollback,up,down,upgrade,downgrade
mysqladmin ... create,drop,shutdown,kill +1 --host/-h
stripe post,delete +1
stripe * create,update,delete,cancel,confirm,capture +1
twilio *:create,*:update,*:remove --to
sentry-cli releases,deploys new,finalize,delete +1
kafka-console-producer/kafka-console-producer.sh --topic
kafka-topics/kafka-topics.sh ?--create/--delete/--alter --create --delete --alter --topic
kafka-configs/kafka-configs.sh,kafka-acls/kafka-acls.sh,kafka-consumer-groups/kafka-consumer-groups.sh,kafka-reassign-partitions/kafka-reassign-partitions.sh ?--alter/--add/--remove/--delete/--execute
kafka-delete-records/kafka-delete-records.sh,kafka-avro-console-producer
kcat ?-P -t
mosquitto_pub,amqp-publish -t --topic
mqttx pub -t --topic
apprise,telegram-send,slackcat,sendemail/sendEmail,Send-MailMessage,Publish-Module,zabbix_sender,send_nsca
cast send,publish
hardhat run,deploy,ignition,verify ?--network
restic backup,forget,prune,init
cloudflared tunnel route +1
jenkins-cli ... build
mysqlimport *
k6 cloud
wp @* ... list,get,status,version,export,check,size !
wp @* * +1
wp ... list,get,status,version,export,check,size !
wp * ?--ssh/--http +1 --ssh
aws-nuke,cloud-nuke,awsweeper *
forge script,create ?--broadcast
`

// valuedFlags lists each program's flags that take a value, as parseArgs reads them.
//
//nolint:misspell // Programs have their own spelling.
const valuedFlags = `
git -C -c -o --git-dir --work-tree --namespace --push-option --repo --receive-pack --to --from
gh,glab -R -t -b -B -H -F -f -X -q -l -a -r -m -n -e --* !--squash !--merge !--rebase !--auto !--admin !--delete-branch !--draft !--fill !--web !--yes !--approve !--comment !--request-changes !--paginate !--silent !--public !--private !--prerelease !--generate-notes !--clobber !--failed !--help
make -C -f -I
npm,pnpm,yarn,bun -w -C --workspace --filter --prefix --cwd --dir --registry --tag --access --otp
cargo -p --package --token --registry --manifest-path
twine -r -u -p --repository --repository-url --username --password
docker,podman,nerdctl,buildah -t -f -H -c --tag --file --host --context --platform --build-arg --creds --compose-file
skopeo,cosign,oras -u -p --key --src-creds --dest-creds --creds --username --password
kubectl,oc -n -f -k -l -o -c -p -s --* !--all !--force !--overwrite !--wait !--record !--server-side !--rm !--stdin !--tty !--ignore-not-found !--ignore-daemonsets !--dry-run !--help
helm,helmfile -n -f -e --* !--install !--wait !--atomic !--force !--debug !--create-namespace !--reuse-values !--dry-run !--help
terraform,tofu,terragrunt -chdir -var -var-file -target !-destroy !-help !-migrate-state !-force-copy
kcat -t -b -X -K
mosquitto_pub,mqttx -t -h -m -u -P -p --topic
gradle,gradlew -x -p -P -D --tests
mvn,mvnw -f -P -D -pl -s
nix --to
restic -r --repo
jenkins-cli -s -auth
fab,dep -H -i -u --hosts
cast,forge --rpc-url --private-key
pulumi -s -C --stack --cwd
cdk,cdktf,sam,serverless,sls,sst,copilot,eb,kamal,amplify -c -t -d --* !--all !--force !--guided !--dry-run
ansible,ansible-playbook -i -l -e -u -t -m -a --inventory --limit --extra-vars --user --tags --args --private-key
aws --* !--recursive !--delete !--force !--quiet !--debug !--dryrun !--dry-run !--no-cli-pager !--no-paginate !--no-progress !--no-verify-ssl !--no-sign-request !--only-show-errors
gcloud --* !--quiet !--async !--recursive !--allow-unauthenticated !--dry-run
gsutil -h -o -x
az -n -g -o -f -c --* !--yes !--no-wait !--debug
vercel,vc -t -S -e --token --scope --cwd --env --target
netlify,ntl --site --auth --dir -d -m --message
fly,flyctl,heroku -a -c -t --app --config --access-token
wrangler -e -c --env --config --command --file --project-name
firebase -P --project --token --only
stripe,twilio,hf,huggingface-cli,doctl,argocd,eksctl,flux -d -n --*
kafka-console-producer,kafka-console-producer.sh,kafka-topics,kafka-topics.sh --topic --bootstrap-server
mysqladmin -h -u -P --host --user
mail,mailx,s-nail -s -a -A -c -b -r -S -q --subject --attach
mutt,neomutt -s -a -c -b -e -F -i
sendmail,msmtp,ssmtp -f -F -a -C -o -b --from --account
swaks -t -f -s --*
scp,sftp -b -c -F -i -J -l -o -P -S
rsync -e -f --rsh --exclude --include --exclude-from --files-from --filter --rsync-path --port --chmod --chown --bwlimit
rclone --config --exclude --include --transfers
`

// endpointFlags point a program at a server, which may be a stand-in on this machine.
const endpointFlags = "--endpoint-url --registry --repository-url --server --bootstrap-server --rpc-url --source"

// ownStatus lists the programs that pass on no other's exit code, except in subcommands such as exec.
const ownStatus = "gh glab kubectl helm terraform aws gcloud az gsutil docker twine cargo gem vault"

const kubernetesKinds = "deployment/deployments/deploy,pod/pods/po,service/services/svc,namespace/namespaces/ns," +
	"configmap/configmaps/cm,secret/secrets,statefulset/statefulsets/sts,daemonset/daemonsets/ds,job/jobs,cronjob/cronjobs/cj,ingress/ing,node/nodes"
