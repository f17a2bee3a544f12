% MATLAB starts a thread for every core of the host. MUSTER_CPUS holds this job's own count.
cpus = str2double(getenv('MUSTER_CPUS'));
if ~isnan(cpus)
    maxNumCompThreads(cpus);
end
fprintf('%d threads\n', maxNumCompThreads);

a = rand(2000);
fprintf('norm %g\n', norm(a * a, 'fro'));
